// RUN: sar-opt %s --sar-call-math=vector-bytes=32 | FileCheck %s

// CHECK-LABEL:   func @functions
// CHECK-COUNT-2: call @Sleef_sind4_u35avx2
// CHECK-COUNT-2: call @sar_log10_f64
// CHECK:         call @powf
// CHECK:         math.sqrt
func.func @functions(%v: vector<8xf64>, %x: f32) -> (vector<8xf64>, f32) {
  %sine = math.sin %v : vector<8xf64>
  %level = math.log10 %sine : vector<8xf64>
  %power = math.powf %x, %x : f32
  %root = math.sqrt %power : f32
  return %level, %root : vector<8xf64>, f32
}
