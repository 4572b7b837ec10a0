// RUN: sar-opt %s --sar-check-corners | FileCheck %s

// CHECK-LABEL: @shifted
// CHECK:       scf.if
// CHECK-NEXT:    sar.map
func.func @shifted(%shift: i64, %size: i64) {
  %true = arith.constant true
  %checks = sar.map : tensor<99xi1> {
  ^bb0(%i: i64):
    %place = arith.addi %i, %shift : i64
    %valid = arith.cmpi slt, %place, %size : i64
    sar.check %valid else 1 {sar.raises = "IndexError"}
    sar.yield %true : i1
  }
  return
}

// A step of unknown size could wrap round.
// CHECK-LABEL: @strided
// CHECK-NOT:   scf.if
func.func @strided(%step: i64, %size: i64) {
  %true = arith.constant true
  %checks = sar.map : tensor<99xi1> {
  ^bb0(%i: i64):
    %place = arith.muli %i, %step : i64
    %valid = arith.cmpi slt, %place, %size : i64
    sar.check %valid else 1 {sar.raises = "IndexError"}
    sar.yield %true : i1
  }
  return
}
