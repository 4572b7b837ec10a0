// RUN: sar-opt %s --sar-skip-ahead | FileCheck %s

// CHECK-LABEL: @detections
// CHECK:       sar.lanes
// CHECK:         sar.read
// CHECK:         arith.cmpf
// CHECK:       math.cttz
// CHECK:       sar.assign
func.func @detections(%x: memref<999xf32>, %found: memref<999xi64>, %level: f32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 999 : i64
  scf.for %i = %c0 to %n step %c1 iter_args(%count = %c0) -> i64 : i64 {
    %v = sar.load %x[%i] : memref<999xf32>
    %passes = arith.cmpf ogt, %v, %level : f32
    scf.if %passes {
      sar.assign %i to %found[%count] : memref<999xi64>
    }
    %more = arith.addi %count, %c1 : i64
    %next = arith.select %passes, %more, %count : i64
    scf.yield %next : i64
  }
  return
}

// Lanes would read what the check guards.
// CHECK-LABEL: @checked
// CHECK-NOT:   sar.lanes
func.func @checked(%x: memref<999xi1>, %found: memref<1xi64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %size = arith.constant 999 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %valid = arith.cmpi slt, %i, %size : i64
    sar.check %valid else 1
    %passes = sar.load %x[%i] : memref<999xi1>
    scf.if %passes {
      sar.assign %i to %found[%c0] : memref<1xi64>
    }
  }
  return
}

// The wait for a pulse is idle, though its test lies within a branch.
// CHECK-LABEL: @pulses
// CHECK:       sar.lanes
// CHECK:         scf.if
// CHECK:           sar.read
func.func @pulses(%x: memref<999xi1>, %marks: memref<999xi64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 999 : i64
  %no = arith.constant false
  scf.for %i = %c0 to %n step %c1 iter_args(%within = %no) -> i1 : i64 {
    %next = scf.if %within -> i1 {
      sar.assign %i to %marks[%i] : memref<999xi64>
      scf.yield %no : i1
    } else {
      %rises = sar.load %x[%i] : memref<999xi1>
      scf.yield %rises : i1
    }
    scf.yield %next : i1
  }
  return
}

// Nine iterations can count to 8 before the last one.
// CHECK-LABEL: @room
// CHECK:       sar.check %true else 1
// CHECK:       %[[TEST:.*]] = arith.cmpi
// CHECK-NEXT:  sar.check %[[TEST]] else 2
func.func @room(%x: memref<9xi1>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c8 = arith.constant 8 : i64
  %n = arith.constant 9 : i64
  scf.for %i = %c0 to %n step %c1 iter_args(%count = %c0) -> i64 : i64 {
    %always = arith.cmpi slt, %count, %n : i64
    sar.check %always else 1
    %mostly = arith.cmpi slt, %count, %c8 : i64
    sar.check %mostly else 2
    %passes = sar.load %x[%i] : memref<9xi1>
    %more = arith.addi %count, %c1 : i64
    %next = arith.select %passes, %more, %count : i64
    scf.yield %next : i64
  }
  return
}
