// RUN: sar-opt %s --sar-vectorize --canonicalize | FileCheck %s

// CHECK-LABEL: @contiguous
// CHECK:       llvm.load {{.*}} -> vector<8xf32>
// CHECK:       math.sqrt %{{.*}} : f32
// CHECK:       arith.mulf {{.*}} : vector<8xf32>
// CHECK:       llvm.store {{.*}} : vector<8xf32>
func.func @contiguous(%x: !llvm.ptr, %first: i64, %gain: f32) {
  sar.lanes 8 {
  ^bb0(%lane: i64):
    %i = arith.addi %first, %lane : i64
    %v = sar.read %x[%i] : !llvm.ptr -> f32
    %root = math.sqrt %gain : f32
    %r = arith.mulf %v, %root : f32
    sar.write %r to %x[%i] : f32, !llvm.ptr
    sar.yield
  }
  return
}

// CHECK-LABEL: @lookup_in_a_tail
// CHECK:       llvm.intr.masked.load {{.*}} -> vector<8xi64>
// CHECK:       llvm.intr.masked.gather
func.func @lookup_in_a_tail(%table: !llvm.ptr, %where: !llvm.ptr, %count: i64) -> vector<8xf32> {
  %r = sar.lanes 8 active %count -> vector<8xf32> {
  ^bb0(%lane: i64):
    %i = sar.read %where[%lane] : !llvm.ptr -> i64
    %v = sar.read %table[%i] : !llvm.ptr -> f32
    sar.yield %v : f32
  }
  return %r : vector<8xf32>
}

// CHECK-LABEL: @resample
// CHECK:       llvm.x86.avx.cvtt.pd2dq.256
// CHECK:       scf.if
// CHECK:         llvm.x86.avx2.permps
// CHECK:       else
// CHECK-COUNT-8: llvm.load {{.*}} -> f32
func.func @resample(%line: !llvm.ptr, %positions: !llvm.ptr) -> vector<8xf32> {
  %last = arith.constant 99 : i64
  %r = sar.lanes 8 -> vector<8xf32> {
  ^bb0(%lane: i64):
    %position = sar.read %positions[%lane] : !llvm.ptr -> f64
    %index = arith.fptosi %position : f64 to i64
    %clamped = arith.minsi %index, %last : i64
    %v = sar.read %line[%clamped] : !llvm.ptr -> f32
    sar.yield %v : f32
  }
  return %r : vector<8xf32>
}

// CHECK-LABEL: @uneven_loop
// CHECK:       scf.while
// CHECK:       arith.addf {{.*}} : vector<4xf32>
// CHECK:       llvm.select
func.func @uneven_loop(%step: f32) -> vector<4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %r = sar.lanes 4 -> vector<4xf32> {
  ^bb0(%lane: i64):
    %sum = scf.for %k = %c0 to %lane step %c1 iter_args(%s = %step) -> f32 : i64 {
      %t = arith.addf %s, %step : f32
      scf.yield %t : f32
    }
    sar.yield %sum : f32
  }
  return %r : vector<4xf32>
}

// CHECK-LABEL:   @neighbours
// CHECK-COUNT-8: llvm.load {{.*}} -> vector<2xf64>
// CHECK-NOT:     llvm.load
func.func @neighbours(%table: !llvm.ptr, %where: !llvm.ptr) -> vector<8xf32> {
  %c1 = arith.constant 1 : i64
  %r = sar.lanes 8 -> vector<8xf32> {
  ^bb0(%lane: i64):
    %narrow = sar.read %where[%lane] : !llvm.ptr -> i32
    %index = arith.extsi %narrow : i32 to i64
    %low = sar.read %table[%index] : !llvm.ptr -> complex<f32>
    %next = arith.addi %index, %c1 : i64
    %high = sar.read %table[%next] : !llvm.ptr -> complex<f32>
    %x = complex.re %low : complex<f32>
    %y = complex.im %high : complex<f32>
    %sum = arith.addf %x, %y : f32
    sar.yield %sum : f32
  }
  return %r : vector<8xf32>
}
