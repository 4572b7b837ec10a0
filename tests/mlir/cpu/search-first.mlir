// RUN: sar-opt %s --sar-search-first | FileCheck %s

// CHECK-LABEL: @in_each_row
// CHECK:       scf.for
// CHECK:         scf.while
// CHECK:         sar.store
// CHECK-NOT:   sar.reduce
func.func @in_each_row(%flags: tensor<3x99xi1>) -> tensor<3xi64> {
  %none = arith.constant 99 : i64
  %places = sar.map : tensor<3x99xi64> {
  ^bb0(%i: i64, %j: i64):
    %flag = sar.load %flags[%i, %j] : tensor<3x99xi1>
    %place = arith.select %flag, %j, %none : i64
    sar.yield %place : i64
  }
  %first = sar.reduce %places {axis = 1, kind = "min"} : tensor<3x99xi64> -> tensor<3xi64>
  return %first : tensor<3xi64>
}
