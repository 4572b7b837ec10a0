// RUN: sar-opt %s --sar-plan-sweeps --sar-bufferize --sar-lower-sweeps=vector-bytes=32 \
// RUN:   | FileCheck %s

!plane = tensor<1024x512xcomplex<f32>>

// CHECK-LABEL: func @columns
// CHECK:       call @sar_fft_plan_across_f32
// CHECK:       omp.parallel
// CHECK:       call @sar_next_task
// CHECK:       sar.lanes 8
// CHECK:       sar.read {{.*}} ahead
// CHECK:       call @sar_fft_across_f32
func.func @columns(%x: !plane) -> !plane {
  %y = sar.fft %x {axis = 0, sign = -1} : !plane
  return %y : !plane
}

// CHECK-LABEL: func @long_rows
// CHECK:       call @sar_fft_along_f32
func.func @long_rows(%x: !plane) -> !plane {
  %y = sar.fft %x {axis = 1, sign = -1} : !plane
  return %y : !plane
}

// Too little work for threads.
// CHECK-LABEL: func @short_rows
// CHECK-NOT:   omp.parallel
// CHECK:       call @sar_tile_load_c128
// CHECK:       call @sar_fft_across_f64
// CHECK:       call @sar_tile_store_c128
func.func @short_rows(%x: tensor<32x16xcomplex<f64>>) -> tensor<32x16xcomplex<f64>> {
  %y = sar.fft %x {axis = 1, sign = -1} : tensor<32x16xcomplex<f64>>
  return %y : tensor<32x16xcomplex<f64>>
}

// The next term's position is carried into each iteration of the sum.
// CHECK-LABEL: func @sum_of_look_ups
// CHECK:       %[[FIRST:.*]] = scf.execute_region
// CHECK:       math.sqrt
// CHECK:       scf.for {{.*}} iter_args(%{{.*}}, %[[POSITION:.*]] = %[[FIRST]])
// CHECK:       %[[NEXT:.*]] = math.sqrt
// CHECK:       arith.fptosi %[[POSITION]]
// CHECK:       scf.yield %{{.*}}, %[[NEXT]]
func.func @sum_of_look_ups(%x: tensor<64x64xf32>, %table: tensor<9xf32>) -> tensor<64xf32> {
  %terms = sar.map : tensor<64x64xf32> {
  ^bb0(%i: i64, %j: i64):
    %square = sar.load %x[%i, %j] : tensor<64x64xf32>
    %position = math.sqrt %square : f32
    %index = arith.fptosi %position : f32 to i64
    %term = sar.load %table[%index] : tensor<9xf32>
    sar.yield %term : f32
  }
  %sum = "sar.reduce"(%terms) <{axis = 0 : i64, kind = "add"}> : (tensor<64x64xf32>) -> tensor<64xf32>
  return %sum : tensor<64xf32>
}

// A long chain is cut where least passes between its stages.
// CHECK-LABEL: func @staged
// CHECK:       sar.lanes
// CHECK:       %[[FIRST:.*]] = scf.execute_region
// CHECK:       math.sqrt
// CHECK:       scf.for {{.*}} iter_args(%[[ROOT:.*]] = %[[FIRST]])
// CHECK:       %[[NEXT:.*]] = math.sqrt
// CHECK:       arith.divf %{{.*}}, %[[ROOT]]
// CHECK:       sar.write
// CHECK-NEXT:  scf.yield %[[NEXT]]
func.func @staged(%x: tensor<1024xf32>, %a: f32, %c: f32) -> tensor<1024xf32> {
  %y = sar.map : tensor<1024xf32> {
  ^bb0(%i: i64):
    %square = sar.load %x[%i] : tensor<1024xf32>
    %root = math.sqrt %square : f32
    %ratio = arith.divf %a, %root : f32
    %inverse = arith.divf %c, %ratio : f32
    sar.yield %inverse : f32
  }
  return %y : tensor<1024xf32>
}

// CHECK-LABEL: func @flags_as_bits
// CHECK:       llvm.bitcast {{.*}} : vector<32xi1> to i32
func.func @flags_as_bits(%x: tensor<9x32xi1>) -> tensor<9xi32> {
  %bits = sar.map : tensor<9x32xi32> {
  ^bb0(%i: i64, %j: i64):
    %flag = sar.load %x[%i, %j] : tensor<9x32xi1>
    %one = arith.extui %flag : i1 to i32
    %place = arith.trunci %j : i64 to i32
    %bit = arith.shli %one, %place : i32
    sar.yield %bit : i32
  }
  %sum = "sar.reduce"(%bits) <{axis = 1 : i64, kind = "add"}> : (tensor<9x32xi32>) -> tensor<9xi32>
  return %sum : tensor<9xi32>
}

// The sample that repeats the edge is read alone, and the rest with no clamp.
// CHECK-LABEL: func @padded_row
// CHECK-NOT:   sar.lanes
// CHECK:       sar.write
// CHECK:       sar.lanes 8
func.func @padded_row(%x: tensor<32xf32>) -> tensor<33xf32> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %y = sar.map : tensor<33xf32> {
  ^bb0(%i: i64):
    %before = arith.subi %i, %one : i64
    %place = arith.maxsi %before, %zero : i64
    %sample = sar.load %x[%place] : tensor<32xf32>
    sar.yield %sample : f32
  }
  return %y : tensor<33xf32>
}
