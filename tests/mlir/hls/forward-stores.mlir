// RUN: sar-opt %s --hls-forward-stores | FileCheck %s

// The load from two turns back is carried. The one from the next turn's place is not.

// CHECK:      %[[FIRST:.*]] = sar.load
// CHECK:      %[[SECOND:.*]] = sar.load
// CHECK:      scf.for {{.*}} iter_args(%[[OLDER:.*]] = %[[FIRST]], %[[NEWER:.*]] = %[[SECOND]])
// CHECK:        %[[AHEAD:.*]] = sar.load
// CHECK-NEXT:   %[[SUM:.*]] = arith.addf %[[OLDER]], %[[AHEAD]]
// CHECK:        scf.yield %[[NEWER]], %[[SUM]]
func.func @recurrence(%y: memref<99xf32>) {
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %end = arith.constant 98 : i64
  scf.for %k = %two to %end step %one : i64 {
    %back = arith.subi %k, %two : i64
    %next = arith.addi %k, %one : i64
    %a = sar.load %y[%back] : memref<99xf32>
    %b = sar.load %y[%next] : memref<99xf32>
    %sum = arith.addf %a, %b : f32
    sar.assign %sum to %y[%k] : memref<99xf32>
  }
  return
}
