// One index that counts through two axes, as through the rows of a raster and along each.
#pragma once

#include "support/Builder.h"

namespace sar {

struct FlatIndex {
  // Emits the two indices that `flat` stands for. Rows have more than one place.
  FlatIndex(Builder &b, Value flat, int64_t length);

  // Rewrites what uses both, as an offset does, to use `flat`. True if nothing else needs them, and
  // they are then gone.
  bool cancel();

  Value flat, row, place;
  int64_t length;

private:
  Value lift(Value rowLike, bool mayWrap);
  void cancelInSum(arith::AddIOp sum);
  void cancelInTest(arith::CmpIOp test);
  void cancelInPlace(Operation *access, Value array);
};

} // namespace sar
