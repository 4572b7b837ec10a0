// RUN: sar-opt %s --sar-commute-ffts | FileCheck %s

!plane = tensor<32x64xcomplex<f32>>

// fft2, a filter, ifft2: rows, columns twice, rows.
// CHECK-LABEL: @filter
// CHECK:       sar.fft {{.*}}axis = 1 : i64, sign = -1
// CHECK:       sar.fft {{.*}}axis = 0 : i64, sign = -1
// CHECK:       sar.map
// CHECK:       sar.fft {{.*}}axis = 0 : i64, sign = 1
// CHECK:       sar.fft {{.*}}axis = 1 : i64, sign = 1
func.func @filter(%x: !plane, %h: !plane) -> !plane {
  %a = sar.fft %x {axis = 1, sign = -1} : !plane
  %b = sar.fft %a {axis = 0, sign = -1} : !plane
  %c = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %b[%i, %j] : !plane
    %w = sar.load %h[%i, %j] : !plane
    %r = complex.mul %v, %w : complex<f32>
    sar.yield %r : complex<f32>
  }
  %d = sar.fft %c {axis = 1, sign = 1} : !plane
  %e = sar.fft %d {axis = 0, sign = 1} : !plane
  return %e : !plane
}

// A gain for each column is linear and the same down a column, so the column FFT passes it.
// CHECK-LABEL: @passes_a_gain
// CHECK:       sar.fft {{.*}}axis = 0
// CHECK:       sar.fft {{.*}}axis = 1
// CHECK:       sar.map
// CHECK:       sar.fft {{.*}}axis = 1
func.func @passes_a_gain(%x: !plane, %gain: tensor<64xf32>) -> !plane {
  %a = sar.fft %x {axis = 1, sign = -1} : !plane
  %b = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    %g = sar.load %gain[%j] : tensor<64xf32>
    %r = sar.scale %v, %g : complex<f32>
    sar.yield %r : complex<f32>
  }
  %c = sar.fft %b {axis = 0, sign = -1} : !plane
  %d = sar.fft %c {axis = 1, sign = 1} : !plane
  return %d : !plane
}

// CHECK-LABEL: @stops_at_a_square
// CHECK:       sar.fft {{.*}}axis = 0
// CHECK:       sar.map
// CHECK:       sar.fft {{.*}}axis = 1
// CHECK:       sar.map
// CHECK:       sar.fft {{.*}}axis = 0
func.func @stops_at_a_square(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    %r = complex.mul %v, %v : complex<f32>
    sar.yield %r : complex<f32>
  }
  %c = sar.fft %b {axis = 1, sign = -1} : !plane
  %d = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %c[%i, %j] : !plane
    %r = complex.conj %v : complex<f32>
    sar.yield %r : complex<f32>
  }
  %e = sar.fft %d {axis = 0, sign = 1} : !plane
  return %e : !plane
}

// CHECK-LABEL: @crops_first
// CHECK:       sar.fft {{.*}} : tensor<8x64xcomplex<f32>>
func.func @crops_first(%x: !plane) -> tensor<8x64xcomplex<f32>> {
  %a = sar.fft %x {axis = 1, sign = -1} : !plane
  %b = sar.map : tensor<8x64xcomplex<f32>> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    sar.yield %v : complex<f32>
  }
  return %b : tensor<8x64xcomplex<f32>>
}

// The check would see other values.
// CHECK-LABEL: @stops_at_a_check
// CHECK-NOT:   sar.fft {{.*}}axis = 0
// CHECK:       sar.check
func.func @stops_at_a_check(%x: !plane, %gain: tensor<64xf32>) -> !plane {
  %a = sar.fft %x {axis = 1, sign = -1} : !plane
  %b = sar.map : !plane {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %a[%i, %j] : !plane
    %g = sar.load %gain[%j] : tensor<64xf32>
    %re = complex.re %v : complex<f32>
    %ok = arith.cmpf olt, %re, %g : f32
    sar.check %ok else 1
    %r = sar.scale %v, %g : complex<f32>
    sar.yield %r : complex<f32>
  }
  %c = sar.fft %b {axis = 0, sign = -1} : !plane
  %d = sar.fft %c {axis = 1, sign = 1} : !plane
  return %d : !plane
}
