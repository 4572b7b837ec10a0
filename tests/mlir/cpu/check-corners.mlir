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

// A long step could wrap round, so its size is tested too.
// CHECK-LABEL: @strided
// CHECK:       %[[STEP:.*]] = arith.addi %arg0,
// CHECK:       arith.cmpi ult, %[[STEP]]
// CHECK:       scf.if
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

// CHECK-LABEL: @curved
// CHECK-NOT:   scf.if
func.func @curved(%size: i64) {
  %true = arith.constant true
  %checks = sar.map : tensor<9x99xi1> {
  ^bb0(%i: i64, %j: i64):
    %place = arith.muli %i, %j : i64
    %valid = arith.cmpi slt, %place, %size : i64
    sar.check %valid else 1 {sar.raises = "IndexError"}
    sar.yield %true : i1
  }
  return
}
