// RUN: sar-opt %s --sar-tighten-loops --canonicalize | FileCheck %s

// CHECK-LABEL: @edge
// CHECK:       scf.for {{.*}} = %c0_i64 to %c2_i64
// CHECK:         scf.if
// CHECK:       scf.for {{.*}} = %c2_i64 to %c999_i64
// CHECK-NOT:     scf.if
// CHECK:       loop_annotation
func.func @edge(%x: memref<999xf32>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %n = arith.constant 999 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %before = arith.subi %i, %c2 : i64
    %exists = arith.cmpi sge, %before, %c0 : i64
    scf.if %exists {
      %v = sar.load %x[%before] : memref<999xf32>
      sar.assign %v to %x[%i] : memref<999xf32>
    }
  }
  return
}

// CHECK-LABEL: @index_from_data
// CHECK:       arith.cmpi ult
// CHECK:       %[[PLACE:.*]] = scf.if
// CHECK:       } else {
// CHECK:         sar.check
// CHECK:       sar.assign {{.*}}[%[[PLACE]]]
func.func @index_from_data(%places: memref<9xi64>, %x: memref<9xi64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 9 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %k = sar.load %places[%i] : memref<9xi64>
    %valid = arith.cmpi slt, %k, %n : i64
    sar.check %valid else 1(%k, %n)
    %negative = arith.cmpi slt, %k, %c0 : i64
    %wrapped = arith.addi %k, %n : i64
    %place = arith.select %negative, %wrapped, %k : i64
    sar.assign %i to %x[%place] : memref<9xi64>
  }
  return
}

// CHECK-LABEL: @append
// CHECK-NOT:   scf.if
// CHECK:       sar.write
func.func @append(%x: memref<9xi1>, %found: memref<9xi64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 9 : i64
  scf.for %i = %c0 to %n step %c1 iter_args(%count = %c0) -> i64 : i64 {
    %passes = sar.load %x[%i] : memref<9xi1>
    scf.if %passes {
      sar.assign %i to %found[%count] : memref<9xi64>
    }
    %more = arith.addi %count, %c1 : i64
    %next = arith.select %passes, %more, %count : i64
    scf.yield %next : i64
  }
  return
}

// Counting alone decides, so the branch is predicted.
// CHECK-LABEL: @every_third
// CHECK:       scf.if
// CHECK-NEXT:    sar.assign
func.func @every_third(%found: memref<9xi64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c3 = arith.constant 3 : i64
  %n = arith.constant 9 : i64
  scf.for %i = %c0 to %n step %c1 iter_args(%count = %c0) -> i64 : i64 {
    %phase = arith.remsi %i, %c3 : i64
    %passes = arith.cmpi eq, %phase, %c0 : i64
    scf.if %passes {
      sar.assign %i to %found[%count] : memref<9xi64>
    }
    %more = arith.addi %count, %c1 : i64
    %next = arith.select %passes, %more, %count : i64
    scf.yield %next : i64
  }
  return
}

// CHECK-LABEL:   @delay_line
// CHECK:         scf.for
// CHECK-NOT:     scf.for
// CHECK-COUNT-7: sar.assign
func.func @delay_line(%line: memref<8xf32>, %samples: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c7 = arith.constant 7 : i64
  scf.for %n = %c0 to %samples step %c1 : i64 {
    scf.for %k = %c0 to %c7 step %c1 : i64 {
      %next = arith.addi %k, %c1 : i64
      %sample = sar.load %line[%next] : memref<8xf32>
      sar.assign %sample to %line[%k] : memref<8xf32>
    }
  }
  return
}

// CHECK-LABEL: @unchecked
// CHECK:       scf.if
// CHECK-NEXT:    scf.for
// CHECK-NOT:       sar.check
// CHECK:       } else {
// CHECK-NEXT:    scf.for
// CHECK:           sar.check
func.func @unchecked(%x: memref<99xf32>, %start: i64, %count: i64, %value: f32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c99 = arith.constant 99 : i64
  scf.for %k = %c0 to %count step %c1 : i64 {
    %place = arith.addi %start, %k : i64
    %valid = arith.cmpi slt, %place, %c99 : i64
    sar.check %valid else 1 {sar.raises = "IndexError"}
    sar.assign %value to %x[%place] : memref<99xf32>
  }
  return
}

// A phase that is read on the way is no mere sum.
// CHECK-LABEL: @sums
// CHECK:       arith.addf %{{.*}}, %arg1 : f32
// CHECK-NEXT:  arith.addf {{.*}} fastmath<reassoc>
func.func @sums(%count: i64, %step: f32, %out: memref<f32>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %ends:2 = scf.for %k = %c0 to %count step %c1 iter_args(%phase = %step, %sum = %step) -> (f32, f32) : i64 {
    %next = arith.addf %phase, %step : f32
    %total = arith.addf %sum, %next : f32
    scf.yield %next, %total : f32, f32
  }
  sar.assign %ends#1 to %out[] : memref<f32>
  return
}
