// RUN: sar-opt %s --sar-raise-loops | FileCheck %s

// for i in range(32): y[i, :] = fft(x[i, :])
// CHECK-LABEL: @rows
// CHECK-NEXT:  sar.fft %arg0 {axis = 1 {{.*}} : tensor<32x64xcomplex<f32>>
// CHECK-NEXT:  return
!plane = tensor<32x64xcomplex<f32>>
func.func @rows(%x: !plane, %y: !plane) -> !plane {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c32 = arith.constant 32 : i64
  %c64 = arith.constant 64 : i64
  %r = scf.for %i = %c0 to %c32 step %c1 iter_args(%old = %y) -> !plane : i64 {
    %row = sar.map : tensor<64xcomplex<f32>> {
    ^bb0(%j: i64):
      %v = sar.load %x[%i, %j] : !plane
      sar.yield %v : complex<f32>
    }
    %f = sar.fft %row {axis = 0, sign = -1} : tensor<64xcomplex<f32>>
    %new = sar.scatter unique (%c64) into %old : !plane {
    ^bb0(%j: i64):
      %v = sar.load %f[%j] : tensor<64xcomplex<f32>>
      sar.yield %v, %i, %j : complex<f32>, i64, i64
    }
    scf.yield %new : !plane
  }
  return %r : !plane
}

// CHECK-LABEL: @sum
// CHECK-NOT:   scf.for
// CHECK:       sar.reduce %arg0 {axis = 0 : i64, kind = "add"}
func.func @sum(%x: tensor<32xf32>, %start: f32) -> f32 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c32 = arith.constant 32 : i64
  %r = scf.for %i = %c0 to %c32 step %c1 iter_args(%s = %start) -> f32 : i64 {
    %v = sar.load %x[%i] : tensor<32xf32>
    %t = arith.addf %s, %v : f32
    scf.yield %t : f32
  }
  return %r : f32
}

// for i in range(31): x[i + 1] = x[i]
// CHECK-LABEL: @recurrence
// CHECK:       scf.for
func.func @recurrence(%x: tensor<32xf32>) -> tensor<32xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c31 = arith.constant 31 : i64
  %r = scf.for %i = %c0 to %c31 step %c1 iter_args(%old = %x) -> tensor<32xf32> : i64 {
    %v = sar.load %old[%i] : tensor<32xf32>
    %next = arith.addi %i, %c1 : i64
    %new = sar.store %v into %old[%next] : tensor<32xf32>
    scf.yield %new : tensor<32xf32>
  }
  return %r : tensor<32xf32>
}

// Only the first iterations read the table, so there may be too many to keep a line of each.
// CHECK-LABEL: @short_table
// CHECK:       scf.for
func.func @short_table(%x: tensor<64xf32>, %w: tensor<3xf32>, %n: i64, %start: f32) -> f32 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c3 = arith.constant 3 : i64
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start) -> f32 : i64 {
    %is_early = arith.cmpi slt, %i, %c3 : i64
    %gain = scf.if %is_early -> f32 {
      %v = sar.load %w[%i] : tensor<3xf32>
      scf.yield %v : f32
    } else {
      scf.yield %start : f32
    }
    %row = sar.map : tensor<64xf32> {
    ^bb0(%j: i64):
      %v = sar.load %x[%j] : tensor<64xf32>
      %p = arith.mulf %v, %gain : f32
      sar.yield %p : f32
    }
    %sums = sar.scan %row {axis = 0, kind = "add"} : tensor<64xf32>
    %v = sar.load %sums[%c3] : tensor<64xf32>
    %t = arith.addf %s, %v : f32
    scf.yield %t : f32
  }
  return %r : f32
}
