// The arithmetic of a reduction or scan, on the parts of scalars or of vectors.
#pragma once

#include "support/Builder.h"

namespace sar {

// `part` is a scalar or vector type, and there are `count` parts.
Values identityOf(Builder &b, StringRef kind, Type part, int64_t count);
Values combine(Builder &b, StringRef kind, ValueRange x, ValueRange y);
// Combines the lanes of each part, as a tree.
Values combineLanes(Builder &b, StringRef kind, Values parts);

} // namespace sar
