// RUN: sar-opt %s --sar-unpack-lines | FileCheck %s

// CHECK-LABEL: @sums
// CHECK:       scf.if
// CHECK-NEXT:    sar.sweep
// CHECK:       } else {
// CHECK:         %[[SUM:.*]] = scf.for
// CHECK:           arith.addf
// CHECK:         sar.assign %[[SUM]] to %arg1
func.func @sums(%x: memref<99xf32>, %out: memref<9xf32>, %count: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c9 = arith.constant 9 : i64
  scf.for %i = %c0 to %c9 step %c1 : i64 {
    sar.sweep() into %out : memref<9xf32> {
      %terms = sar.map(%count) : tensor<?xf32> {
      ^bb0(%k: i64):
        %term = sar.load %x[%k] : memref<99xf32>
        sar.yield %term : f32
      }
      %sum = sar.reduce %terms {axis = 0 : i64, kind = "add"} : tensor<?xf32> -> tensor<f32>
      sar.emit unique() into 0 {
        %total = sar.load %sum[] : tensor<f32>
        sar.yield %total, %i : f32, i64
      }
      sar.yield
    }
  }
  return
}
