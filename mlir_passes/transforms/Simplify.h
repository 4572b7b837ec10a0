#pragma once

#include "dialect/SarOps.h"

namespace sar {

// The whole of sar-simplify, for the passes whose rewrites leave work for it.
void simplify(func::FuncOp kernel);

// Its parts.
void inlineViews(func::FuncOp kernel);
void fuseSingleUses(func::FuncOp kernel);
void recomputeCheapMaps(func::FuncOp kernel);
void passTransposeOn(Operation *op);
void addNarrowingPatterns(RewritePatternSet &patterns);
void addScatterPatterns(RewritePatternSet &patterns);
void addStorePatterns(RewritePatternSet &patterns);
void addIntegerPatterns(RewritePatternSet &patterns);

} // namespace sar
