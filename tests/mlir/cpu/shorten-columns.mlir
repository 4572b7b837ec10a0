// RUN: sar-opt %s --sar-plan-sweeps --sar-shorten-columns --sar-bufferize | FileCheck %s

!plane = tensor<16384x2048xcomplex<f32>>

// Bands are gathered, so that the last sweep works in place too.
// CHECK-LABEL: @columns_rows_columns
// CHECK-NOT:   sar.alloc : memref<16384x
// CHECK:       sar.fft {{.*}} : tensor<2048xcomplex<f32>>
// CHECK-NOT:   sar.alloc : memref<16384x
// CHECK-DAG:   sar.butterflies of {{.*}} {apart = 1 : i64, radix = 8 : i64, sign = -1
// CHECK-DAG:   sar.butterflies into 0 {apart = 1 : i64, radix = 8 : i64, sign = 1
// CHECK-NOT:   {{sar.alloc : memref<16384x|tensor<16384x}}
// CHECK:       return
func.func @columns_rows_columns(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.fft %a {axis = 1, sign = -1} : !plane
  %c = sar.fft %b {axis = 0, sign = 1} : !plane
  return %c : !plane
}

// Here the rows have to end where they belong.
// CHECK-LABEL: @columns_rows
// CHECK-NOT:   sar.alloc : memref<16384x
// CHECK:       sar.butterflies of {{.*}} {apart = 2048
func.func @columns_rows(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.fft %a {axis = 1, sign = -1} : !plane
  return %b : !plane
}

// CHECK-LABEL: @keeps_spectrum
// CHECK-NOT:   sar.butterflies
func.func @keeps_spectrum(%x: !plane) -> (!plane, !plane) {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.fft %a {axis = 1, sign = -1} : !plane
  return %a, %b : !plane, !plane
}
