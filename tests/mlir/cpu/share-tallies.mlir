// RUN: sar-opt %s --sar-share-tallies | FileCheck %s

// CHECK-LABEL: @histogram
// CHECK:       scf.for %[[BLOCK:[a-z0-9]+]] = {{.*}} -> (tensor<64x9xi64>)
// CHECK:         scf.for
// CHECK:           sar.store {{.*}}[%[[BLOCK]], {{.*}}] : tensor<64x9xi64>
// CHECK:       sar.map : tensor<9xi64>
// CHECK:       scf.for {{.*}} = %c3999936_i64 to %c3999999_i64
func.func @histogram(%places: tensor<3999999xi64>, %start: tensor<9xi64>) -> tensor<9xi64> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 3999999 : i64
  %all = scf.for %i = %c0 to %n step %c1 iter_args(%counts = %start) -> tensor<9xi64> : i64 {
    %k = sar.load %places[%i] : tensor<3999999xi64>
    %old = sar.load %counts[%k] : tensor<9xi64>
    %new = arith.addi %old, %c1 : i64
    %next = sar.store %new into %counts[%k] : tensor<9xi64>
    scf.yield %next : tensor<9xi64>
  }
  return %all : tensor<9xi64>
}

// Threads can share the rows as they are.
// CHECK-LABEL: @own_rows
// CHECK-NOT:   sar.map
func.func @own_rows(%count: i64, %start: tensor<9999xi64>) -> tensor<9999xi64> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 9999 : i64
  %all = scf.for %i = %c0 to %n step %c1 iter_args(%sums = %start) -> tensor<9999xi64> : i64 {
    %row = scf.for %k = %c0 to %count step %c1 iter_args(%y = %sums) -> tensor<9999xi64> : i64 {
      %old = sar.load %y[%i] : tensor<9999xi64>
      %new = arith.addi %old, %k : i64
      %next = sar.store %new into %y[%i] : tensor<9999xi64>
      scf.yield %next : tensor<9999xi64>
    }
    scf.yield %row : tensor<9999xi64>
  }
  return %all : tensor<9999xi64>
}
