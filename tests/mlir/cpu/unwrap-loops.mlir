// RUN: sar-opt %s --sar-unwrap-loops | FileCheck %s

// CHECK-LABEL: @logarithms
// CHECK:       scf.if
// CHECK-NOT:     scf.for
// CHECK:         sar.scatter
// CHECK-NOT:       arith.select
// CHECK:           math.log
// CHECK:       } else {
// CHECK:         scf.for
// CHECK:           arith.select
func.func @logarithms(%x: tensor<99xf32>, %first: i64, %count: i64) -> tensor<99xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c99 = arith.constant 99 : i64
  %out = scf.for %k = %c0 to %count step %c1 iter_args(%y = %x) -> tensor<99xf32> : i64 {
    %index = arith.addi %first, %k : i64
    %negative = arith.cmpi slt, %index, %c0 : i64
    %wrapped = arith.addi %index, %c99 : i64
    %place = arith.select %negative, %wrapped, %index : i64
    %old = sar.load %y[%place] : tensor<99xf32>
    %new = math.log %old : f32
    %next = sar.store %new into %y[%place] : tensor<99xf32>
    scf.yield %next : tensor<99xf32>
  }
  return %out : tensor<99xf32>
}
