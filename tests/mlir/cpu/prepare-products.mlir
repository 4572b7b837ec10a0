// RUN: sar-opt %s --sar-plan-sweeps --sar-prepare-products | FileCheck %s

!rows = tensor<64x200xcomplex<f32>>
!terms = tensor<64x64x200xcomplex<f32>>
!sums = tensor<64x64xcomplex<f32>>

// CHECK-LABEL: @covariance
// CHECK:       %[[HALF:.*]] = sar.sweep
// CHECK:       sar.reduce
// CHECK:       triangle = array<i64: 0, 1>
// CHECK:       sar.sweep
// CHECK-NEXT:  ^bb0(%[[I:.*]]: i64, %[[J:.*]]: i64):
// CHECK:       sar.load %[[HALF]][%[[J]], %[[I]]]
// CHECK-NEXT:  complex.conj
// CHECK:       sar.load %[[HALF]][%[[I]], %[[J]]]
// CHECK-NOT:   sar.reduce
func.func @covariance(%x: !rows) -> !sums {
  %terms = sar.map : !terms {
  ^bb0(%i: i64, %j: i64, %k: i64):
    %a = sar.load %x[%i, %k] : !rows
    %b = sar.load %x[%j, %k] : !rows
    %conjugate = complex.conj %b : complex<f32>
    %product = complex.mul %a, %conjugate : complex<f32>
    sar.yield %product : complex<f32>
  }
  %sums = sar.reduce %terms {axis = 2, kind = "add"} : !terms -> !sums
  return %sums : !sums
}

// CHECK-LABEL: @outer
// CHECK:       %[[COLUMN:.*]] = sar.sweep
// CHECK:       sar.sweep
// CHECK:       sar.load %[[COLUMN]]
func.func @outer(%x: tensor<64x64xi16>) -> tensor<64x64xi16> {
  %zero = arith.constant 0 : i64
  %products = sar.map : tensor<64x64xi16> {
  ^bb0(%i: i64, %j: i64):
    %a = sar.load %x[%i, %j] : tensor<64x64xi16>
    %b = sar.load %x[%j, %zero] : tensor<64x64xi16>
    %product = arith.muli %a, %b : i16
    sar.yield %product : i16
  }
  return %products : tensor<64x64xi16>
}

// CHECK-LABEL: @thin
// CHECK:       %[[TURNED:.*]] = sar.sweep
// CHECK:       sar.sweep
// CHECK:       sar.load %[[TURNED]]{{.*}} : tensor<4x64xf32>
func.func @thin(%x: tensor<200x64xf32>, %y: tensor<64x4xf32>) -> tensor<200x4xf32> {
  %terms = sar.map : tensor<200x4x64xf32> {
  ^bb0(%i: i64, %j: i64, %k: i64):
    %a = sar.load %x[%i, %k] : tensor<200x64xf32>
    %b = sar.load %y[%k, %j] : tensor<64x4xf32>
    %product = arith.mulf %a, %b : f32
    sar.yield %product : f32
  }
  %sums = sar.reduce %terms {axis = 2, kind = "add"} : tensor<200x4x64xf32> -> tensor<200x4xf32>
  return %sums : tensor<200x4xf32>
}
