// RUN: sar-opt %s --sar-thread-loops | FileCheck %s

// Each row is a recurrence, and no row needs another.
// CHECK-LABEL: func @filter_rows
// CHECK:       omp.parallel
// CHECK:       %[[PART:.*]] = llvm.call @sar_part
// CHECK:       call @iterations(%[[PART]],
// CHECK:       llvm.call @sar_join
func.func @filter_rows(%x: memref<1024x1024xf32>, %zero: f32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 1024 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    scf.for %j = %c0 to %n step %c1 iter_args(%before = %zero) -> f32 : i64 {
      %v = sar.load %x[%i, %j] : memref<1024x1024xf32>
      sar.assign %before to %x[%i, %j] : memref<1024x1024xf32>
      scf.yield %v : f32
    }
  }
  return
}

// What the inner loop carries is not its counter, and may reach into any other row.
// CHECK-LABEL: func @wanders
// CHECK-NOT:   omp.parallel
// CHECK:       return
func.func @wanders(%x: memref<2000000xi64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 1024 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %row = arith.muli %i, %n : i64
    scf.for %j = %c0 to %n step %c1 iter_args(%k = %c0) -> i64 : i64 {
      %place = arith.addi %row, %k : i64
      %next = sar.load %x[%place] : memref<2000000xi64>
      sar.assign %j to %x[%place] : memref<2000000xi64>
      scf.yield %next : i64
    }
  }
  return
}

// CHECK-LABEL: func @mirror
// CHECK-NOT:   omp.parallel
// CHECK:       return
func.func @mirror(%x: memref<1024x1024xf32>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 1024 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    scf.for %j = %c0 to %n step %c1 : i64 {
      %v = sar.load %x[%j, %i] : memref<1024x1024xf32>
      sar.assign %v to %x[%i, %j] : memref<1024x1024xf32>
    }
  }
  return
}
