// RUN: sar-opt %s --sar-plan-sweeps | FileCheck %s --implicit-check-not=sar.sweep

!plane = tensor<32x64xcomplex<f32>>

// CHECK-LABEL: @columns_then_rows
// CHECK:       sar.sweep
// CHECK:       sar.fft {{.*}} : tensor<32xcomplex<f32>>
// CHECK:       sar.sweep
// CHECK:       complex.conj
// CHECK:       sar.fft {{.*}} : tensor<64xcomplex<f32>>
// CHECK-NEXT:  sar.fft {{.*}} : tensor<64xcomplex<f32>>
func.func @columns_then_rows(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    %r = complex.conj %v : complex<f32>
    sar.yield %r : complex<f32>
  }
  %c = sar.fft %b {axis = 1, sign = -1} : !plane
  %d = sar.fft %c {axis = 1, sign = 1} : !plane
  return %d : !plane
}

// A row needs only its own sum.
// CHECK-LABEL: @normalises_rows
// CHECK:       sar.sweep
// CHECK:       sar.reduce {{.*}} -> tensor<f32>
// CHECK:       arith.divf
func.func @normalises_rows(%x: tensor<32x64xf32>) -> tensor<32x64xf32> {
  %sum = sar.reduce %x {axis = 1, kind = "add"} : tensor<32x64xf32> -> tensor<32xf32>
  %y = sar.map : tensor<32x64xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%i, %j] : tensor<32x64xf32>
    %s = sar.load %sum[%i] : tensor<32xf32>
    %r = arith.divf %v, %s : f32
    sar.yield %r : f32
  }
  return %y : tensor<32x64xf32>
}

// The product needs the column FFT of the first FFT, so it cannot join that one's sweep.
// CHECK-LABEL: @makes_no_cycle
// CHECK:       sar.sweep
// CHECK:       sar.sweep
// CHECK:       complex.mul
func.func @makes_no_cycle(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 1, sign = -1} : !plane
  %b = sar.fft %a {axis = 0, sign = -1} : !plane
  %c = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    %w = sar.load %b[%i, %j] : !plane
    %r = complex.mul %v, %w : complex<f32>
    sar.yield %r : complex<f32>
  }
  return %c : !plane
}
