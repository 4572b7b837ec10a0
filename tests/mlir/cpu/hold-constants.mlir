// RUN: sar-opt %s --sar-hold-constants=vector-bytes=32 | FileCheck %s
// RUN: sar-opt %s --sar-hold-constants=vector-bytes=64 | FileCheck %s --check-prefix=AVX512

// One register serves both uses and both halves. Outside a loop, nothing is gained.
// CHECK-LABEL: func @horner
// CHECK:       %[[HALF:.*]] = arith.constant dense<5.0{{.*}}> : vector<8xf64>
// CHECK:       %[[ONE:.*]] = llvm.inline_asm {{.*}} -> vector<4xf64>
// CHECK:       %[[HELD:.*]] = llvm.shufflevector %[[ONE]], %[[ONE]] [0, 1, 2, 3, 0, 1, 2, 3]
// CHECK-NEXT:  scf.for
// CHECK-COUNT-2: math.fma {{.*}}, %[[HELD]] :
// CHECK:       math.fma {{.*}}, %[[HALF]] :
// AVX512-NOT:  llvm.inline_asm
func.func @horner(%x: vector<8xf64>, %n: index) -> vector<8xf64> {
  %one = arith.constant 1 : index
  %half = arith.constant dense<0.5> : vector<8xf64>
  %sum = scf.for %i = %one to %n step %one iter_args(%y = %x) -> vector<8xf64> {
    %once = math.fma %y, %x, %half : vector<8xf64>
    %twice = math.fma %once, %x, %half : vector<8xf64>
    scf.yield %twice : vector<8xf64>
  }
  %last = math.fma %sum, %x, %half : vector<8xf64>
  return %last : vector<8xf64>
}
