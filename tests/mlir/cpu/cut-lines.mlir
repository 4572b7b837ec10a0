// RUN: sar-opt %s --sar-plan-sweeps --sar-cut-lines | FileCheck %s

// CHECK-LABEL: @long_sum
// CHECK:       %[[PARTIALS:.*]] = sar.sweep{{.*}} -> tensor<49xf32>
// CHECK:       sar.reduce {{.*}} : tensor<?xf32>
// CHECK:       sar.sweep
// CHECK:       sar.load %[[PARTIALS]]
// CHECK:       sar.reduce {{.*}} : tensor<49xf32>
func.func @long_sum(%x: tensor<100000xf32>) -> tensor<f32> {
  %sum = sar.reduce %x {axis = 0, kind = "add"} : tensor<100000xf32> -> tensor<f32>
  return %sum : tensor<f32>
}

// CHECK-LABEL: @long_scan
// CHECK:       sar.scan {{.*}} : tensor<100000xf32>
func.func @long_scan(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %sums = sar.scan %x {axis = 0, kind = "add"} : tensor<100000xf32>
  return %sums : tensor<100000xf32>
}

// A segment for each period, in which the remainder is just the index.
// CHECK-LABEL: @tiled
// CHECK:       sar.emit
// CHECK-NEXT:  ^bb0(%[[ALONG:.*]]: i64):
// CHECK:       sar.load %arg0[%[[ALONG]]]
func.func @tiled(%x: tensor<500xf32>) -> tensor<100000xf32> {
  %period = arith.constant 500 : i64
  %tiled = sar.map : tensor<100000xf32> {
  ^bb0(%i: i64):
    %place = arith.remsi %i, %period : i64
    %element = sar.load %x[%place] : tensor<500xf32>
    sar.yield %element : f32
  }
  return %tiled : tensor<100000xf32>
}

// Even a short one, where the lanes would otherwise gather.
// CHECK-LABEL: @cropped_rows
// CHECK:       sar.emit
// CHECK-NEXT:  ^bb0(%[[ALONG:.*]]: i64):
// CHECK:       sar.load %arg0[%{{.*}}, %[[ALONG]]]
func.func @cropped_rows(%x: tensor<1000x20xf32>) -> tensor<16000xf32> {
  %bits = arith.constant 4 : i64
  %mask = arith.constant 15 : i64
  %flat = sar.map : tensor<16000xf32> {
  ^bb0(%i: i64):
    %row = arith.shrsi %i, %bits : i64
    %column = arith.andi %i, %mask : i64
    %element = sar.load %x[%row, %column] : tensor<1000x20xf32>
    sar.yield %element : f32
  }
  return %flat : tensor<16000xf32>
}
