// RUN: sar-opt %s --sar-narrow-lanes | FileCheck %s

// CHECK-LABEL: @mean_of_bytes
// CHECK:       arith.addi {{.*}} : i16
// CHECK:       arith.divui {{.*}} : i16
func.func @mean_of_bytes(%x: tensor<99xi8>, %y: tensor<99xi8>) -> tensor<99xi8> {
  %three = arith.constant 3 : i64
  %means = sar.map : tensor<99xi8> {
  ^bb0(%i: i64):
    %a = sar.load %x[%i] : tensor<99xi8>
    %b = sar.load %y[%i] : tensor<99xi8>
    %p = arith.extui %a : i8 to i64
    %q = arith.extui %b : i8 to i64
    %sum = arith.addi %p, %q : i64
    %mean = arith.divsi %sum, %three : i64
    %r = arith.trunci %mean : i64 to i8
    sar.yield %r : i8
  }
  return %means : tensor<99xi8>
}

// Only the low bits of the sum are wanted, but all those of the product.
// CHECK-LABEL: @unknown_terms
// CHECK:       arith.muli {{.*}} : i64
// CHECK:       arith.addi {{.*}} : i8
func.func @unknown_terms(%x: tensor<99xi8>, %n: i64) -> tensor<99xi8> {
  %y = sar.map : tensor<99xi8> {
  ^bb0(%i: i64):
    %a = sar.load %x[%i] : tensor<99xi8>
    %p = arith.extui %a : i8 to i64
    %product = arith.muli %p, %n : i64
    %least = arith.minsi %product, %n : i64
    %sum = arith.addi %least, %p : i64
    %r = arith.trunci %sum : i64 to i8
    sar.yield %r : i8
  }
  return %y : tensor<99xi8>
}
