// RUN: sar-opt %s --hls-lengthen-lines | FileCheck %s

// CHECK-LABEL: func.func @pairs(%arg0: tensor<4x1000xf32>) -> tensor<4x500xf32>
// CHECK:         sar.map : tensor<4x500xf32>
// CHECK-COUNT-2:   sar.load %arg0
// CHECK-NEXT:      arith.addf
// CHECK-NOT:     sar.reduce
func.func @pairs(%x: tensor<4x500x2xf32>) -> tensor<4x500xf32> {
  %sums = sar.reduce %x {axis = 2 : i64, kind = "add"} : tensor<4x500x2xf32> -> tensor<4x500xf32>
  return %sums : tensor<4x500xf32>
}

// CHECK-LABEL: func.func @small(%arg0: tensor<5x2xf32>)
// CHECK-NEXT:    sar.reduce
func.func @small(%x: tensor<5x2xf32>) -> tensor<5xf32> {
  %sums = sar.reduce %x {axis = 1 : i64, kind = "add"} : tensor<5x2xf32> -> tensor<5xf32>
  return %sums : tensor<5xf32>
}
