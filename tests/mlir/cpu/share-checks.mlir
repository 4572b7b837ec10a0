// RUN: sar-opt %s --sar-plan-sweeps --sar-share-checks | FileCheck %s

// A look-up no longer waits for the checks, so it is kept within its table.
// CHECK-LABEL: @checked_indices
// CHECK:       sar.sweep
// CHECK-NOT:   sar.sweep
// CHECK:       sar.check
// CHECK:       %[[PLACE:.*]] = arith.minui
// CHECK:       sar.load %arg1[%[[PLACE]]]
func.func @checked_indices(%k: tensor<99xi64>, %table: tensor<8xf32>) -> tensor<99xf32> {
  %size = arith.constant 8 : i64
  %checks = sar.map : tensor<99xi1> {
  ^bb0(%i: i64):
    %v = sar.load %k[%i] : tensor<99xi64>
    %ok = arith.cmpi ult, %v, %size : i64
    sar.check %ok else 1 {sar.raises = "IndexError"}
    sar.yield %ok : i1
  }
  %y = sar.map : tensor<99xf32> {
  ^bb0(%i: i64):
    %v = sar.load %k[%i] : tensor<99xi64>
    %r = sar.load %table[%v] : tensor<8xf32>
    sar.yield %r : f32
  }
  return %y : tensor<99xf32>
}

// This index is not made of data, so the look-up has to wait.
// CHECK-LABEL: @checked_shift
// CHECK:       sar.check
// CHECK:       sar.sweep
func.func @checked_shift(%x: tensor<99xf32>, %shift: i64) -> tensor<99xf32> {
  %size = arith.constant 99 : i64
  %checks = sar.map : tensor<99xi1> {
  ^bb0(%i: i64):
    %v = sar.load %x[%i] : tensor<99xf32>
    %number = arith.cmpf ord, %v, %v : f32
    %k = arith.addi %i, %shift : i64
    %inside = arith.cmpi ult, %k, %size : i64
    %ok = arith.andi %number, %inside : i1
    sar.check %ok else 1 {sar.raises = "IndexError"}
    sar.yield %ok : i1
  }
  %y = sar.map : tensor<99xf32> {
  ^bb0(%i: i64):
    %k = arith.addi %i, %shift : i64
    %v = sar.load %x[%i] : tensor<99xf32>
    %w = sar.load %x[%k] : tensor<99xf32>
    %r = arith.addf %v, %w : f32
    sar.yield %r : f32
  }
  return %y : tensor<99xf32>
}
