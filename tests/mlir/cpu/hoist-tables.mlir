// RUN: sar-opt %s --sar-hoist-tables | FileCheck %s

// CHECK-LABEL: @tapered
// CHECK:       %[[TABLE:.*]] = sar.map : tensor<99xf64>
// CHECK:         math.cos
// CHECK:       sar.map : tensor<9x99xf64>
// CHECK-NOT:     math.cos
// CHECK:         sar.load %[[TABLE]]
func.func @tapered(%x: tensor<9x99xf64>) -> tensor<9x99xf64> {
  %out = sar.map : tensor<9x99xf64> {
  ^bb0(%i: i64, %j: i64):
    %angle = arith.sitofp %j : i64 to f64
    %weight = math.cos %angle : f64
    %sample = sar.load %x[%i, %j] : tensor<9x99xf64>
    %product = arith.mulf %sample, %weight : f64
    sar.yield %product : f64
  }
  return %out : tensor<9x99xf64>
}

// CHECK-LABEL: @few_rows
// CHECK-NOT:   tensor<99xf64>
func.func @few_rows() -> tensor<2x99xf64> {
  %out = sar.map : tensor<2x99xf64> {
  ^bb0(%i: i64, %j: i64):
    %angle = arith.sitofp %j : i64 to f64
    %weight = math.cos %angle : f64
    sar.yield %weight : f64
  }
  return %out : tensor<2x99xf64>
}
