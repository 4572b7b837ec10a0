// RUN: sar-opt %s --sar-bufferize --sar-cut-copies --canonicalize | FileCheck %s

// CHECK-LABEL: @short_rows
// CHECK:       sar.sweep(%c2_i64) into %arg1
// CHECK:       arith.minsi %{{.*}}, %c2048_i64
func.func @short_rows(%x: tensor<1000x3xf32>) -> tensor<1000x3xf32> {
  return %x : tensor<1000x3xf32>
}

// CHECK-LABEL: @rows_with_gaps
// CHECK:       sar.sweep(%c1000_i64) into %arg1
func.func @rows_with_gaps(%x: tensor<1000x3xf32> {sar.strides = array<i64: 5, 1>})
    -> tensor<1000x3xf32> {
  return %x : tensor<1000x3xf32>
}
