// RUN: sar-opt %s --sar-plan-sweeps --sar-join-lines | FileCheck %s

// CHECK-LABEL: @points
// CHECK:       %[[ALL:.*]] = arith.constant 3000
// CHECK:       sar.sweep()
// CHECK:       sar.emit unique(%[[ALL]])
func.func @points(%x: tensor<1000x3xf32>) -> tensor<1000x3xf32> {
  %y = sar.map : tensor<1000x3xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%i, %j] : tensor<1000x3xf32>
    %r = arith.negf %v : f32
    sar.yield %r : f32
  }
  return %y : tensor<1000x3xf32>
}

// CHECK-LABEL: @broadcast
// CHECK:       sar.sweep(%
func.func @broadcast(%x: tensor<9xf32>) -> tensor<1000x9xf32> {
  %y = sar.map : tensor<1000x9xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%j] : tensor<9xf32>
    sar.yield %v : f32
  }
  return %y : tensor<1000x9xf32>
}

// The shift and the test of the row become those of the whole line.
// CHECK-LABEL: @rolled_matrices
// CHECK:       sar.sweep()
// CHECK:       ^bb0(%[[FLAT:.*]]: i64):
// CHECK:       %[[LIMIT:.*]] = arith.constant 9000
// CHECK:       arith.cmpi slt, %{{.*}}, %[[LIMIT]]
func.func @rolled_matrices(%x: tensor<1000x3x3xf32>) -> tensor<1000x3x3xf32> {
  %c1 = arith.constant 1 : i64
  %c1000 = arith.constant 1000 : i64
  %back = arith.constant -999 : i64
  %y = sar.map : tensor<1000x3x3xf32> {
  ^bb0(%i: i64, %j: i64, %k: i64):
    %next = arith.addi %i, %c1 : i64
    %wrapped = arith.addi %i, %back : i64
    %fits = arith.cmpi slt, %next, %c1000 : i64
    %row = arith.select %fits, %next, %wrapped : i64
    %v = sar.load %x[%row, %j, %k] : tensor<1000x3x3xf32>
    sar.yield %v : f32
  }
  return %y : tensor<1000x3x3xf32>
}

// CHECK-LABEL: @sum_of_images
// CHECK:       %[[PIXELS:.*]] = arith.constant 1500
// CHECK:       sar.sweep(%[[PIXELS]])
func.func @sum_of_images(%x: tensor<40x500x3xf32>) -> tensor<500x3xf32> {
  %y = sar.reduce %x {axis = 0 : i64, kind = "add"} : tensor<40x500x3xf32> -> tensor<500x3xf32>
  return %y : tensor<500x3xf32>
}
