// RUN: sar-opt %s --sar-join-reductions | FileCheck %s

// CHECK-LABEL: @points
// CHECK:       sar.reduce {{.*}} tensor<3000xf32> -> tensor<f32>
// CHECK-NOT:   sar.reduce
func.func @points(%x: tensor<1000x3xf32>) -> tensor<f32> {
  %rows = sar.reduce %x {axis = 1 : i64, kind = "add"} : tensor<1000x3xf32> -> tensor<1000xf32>
  %all = sar.reduce %rows {axis = 0 : i64, kind = "add"} : tensor<1000xf32> -> tensor<f32>
  return %all : tensor<f32>
}

// CHECK-LABEL:   @gaps
// CHECK-COUNT-2: sar.reduce
func.func @gaps(%x: tensor<1000x3xf32> {sar.strides = array<i64: 4, 1>}) -> tensor<f32> {
  %rows = sar.reduce %x {axis = 1 : i64, kind = "add"} : tensor<1000x3xf32> -> tensor<1000xf32>
  %all = sar.reduce %rows {axis = 0 : i64, kind = "add"} : tensor<1000xf32> -> tensor<f32>
  return %all : tensor<f32>
}
