// RUN: sar-opt %s --sar-expand-complex | FileCheck %s --implicit-check-not=complex.mul
// RUN: sar-opt %s --sar-expand-complex=has-fma=false | FileCheck %s --check-prefix=PLAIN

// The phase is reduced in double precision, and the rest is single.
// CHECK-LABEL: @rotate
// CHECK:       math.roundeven {{.*}} : f64
// CHECK:       arith.truncf
// CHECK:       math.fma {{.*}} : f32
// PLAIN-NOT:   math.fma
func.func @rotate(%s: complex<f32>, %phase: f64) -> complex<f32> {
  %turn = sar.phasor %phase : f64 -> complex<f32>
  %product = complex.mul %s, %turn : complex<f32>
  return %product : complex<f32>
}

// Half turns need no more precision to be reduced exactly.
// CHECK-LABEL: @half_turns
// CHECK-NOT:   f64
// CHECK:       math.roundeven %{{.*}} : f32
func.func @half_turns(%phase: f32) -> complex<f32> {
  %turn = sar.phasor %phase {in_half_turns} : f32 -> complex<f32>
  return %turn : complex<f32>
}

// The user's real arithmetic is never fused.
// CHECK-LABEL: @real
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  arith.subf
func.func @real(%a: f32, %b: f32) -> f32 {
  %square = arith.mulf %a, %a : f32
  %rest = arith.subf %square, %b : f32
  return %rest : f32
}
