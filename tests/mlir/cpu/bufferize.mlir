// RUN: sar-opt %s --sar-plan-sweeps --sar-bufferize | FileCheck %s

!plane = tensor<32x64xcomplex<f32>>

// The plane between the sweeps is the caller's result.
// CHECK-LABEL: @stays_in_the_result
// CHECK-SAME:  (%{{.*}}: memref<32x64xcomplex<f32>>, %[[OUT:.*]]: memref<32x64xcomplex<f32>>)
// CHECK-NOT:   sar.alloc
// CHECK:       sar.sweep{{.*}} into %[[OUT]] :
// CHECK-NOT:   sar.alloc
// CHECK:       sar.sweep{{.*}} into %[[OUT]] :
// CHECK-NOT:   sar.sweep
func.func @stays_in_the_result(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane
  %b = sar.fft %a {axis = 1, sign = -1} : !plane
  return %b : !plane
}

// CHECK-LABEL: @frees_a_temporary
// CHECK:       %[[ROWS:.*]] = sar.alloc : memref<32xf32>
// CHECK:       sar.load %[[ROWS]]
// CHECK:       sar.free %[[ROWS]]
func.func @frees_a_temporary(%x: tensor<32x64xf32>) -> tensor<f32> {
  %a = sar.reduce %x {axis = 1, kind = "add"} : tensor<32x64xf32> -> tensor<32xf32>
  %b = sar.reduce %a {axis = 0, kind = "add"} : tensor<32xf32> -> tensor<f32>
  return %b : tensor<f32>
}

// CHECK-LABEL: @updates_an_argument
// CHECK-NOT:   sar.sweep
// CHECK:       sar.assign
// CHECK-NOT:   sar.sweep
func.func @updates_an_argument(%x: tensor<8xf32>, %v: f32, %i: i64)
    -> (tensor<8xf32> {sar.writes = 0}) {
  %y = sar.store %v into %x[%i] : tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @spares_an_argument
// CHECK:       sar.sweep{{.*}} into %arg3 :
// CHECK:       sar.assign %{{.*}} to %arg3
func.func @spares_an_argument(%x: tensor<8xf32>, %v: f32, %i: i64) -> tensor<8xf32> {
  %y = sar.store %v into %x[%i] : tensor<8xf32>
  return %y : tensor<8xf32>
}
