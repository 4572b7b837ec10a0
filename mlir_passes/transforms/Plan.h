// Which array ops of a block share a sweep, and in what order the block then runs.
#pragma once

#include "dialect/Extent.h"

namespace sar {

// What an axis of an op's domain is to its sweep: the number of one of the indices that pick a
// line, or one of these.
enum Role : int { Along = -1, Unit = -2 };
using Roles = SmallVector<int, 4>;

struct Member {
  Operation *op;
  Roles roles;

  // The roles of the axes of the op's result. Not for a scatter.
  Roles resultRoles() const;
};

// Either one op that is no array op, or the members of a sweep in order.
struct Group {
  SmallVector<Member, 1> members;
  // The range of each index that picks a line.
  Shape lines;
  bool isSweep = false;
};

// The ops of `block`, less its terminator, grouped and in an order that they can run in.
SmallVector<Group> plan(Block &block);

} // namespace sar
