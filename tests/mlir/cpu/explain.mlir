// RUN: sar-opt %s --sar-plan-sweeps --sar-bufferize --sar-explain | FileCheck %s

// CHECK:      2 sweeps
// CHECK-NEXT: memory traffic (modelled): 16 MiB
// CHECK-NEXT: peak memory (modelled): 8 MiB of arguments and results, 0 B of temporaries
// CHECK:      sweep 1: 1024 columns of 512; reads 4 MiB, writes 4 MiB{{$}}
// CHECK-NEXT:   fft focus.py:7
// CHECK:      sweep 2: 512 rows of 1024; reads 4 MiB, writes 4 MiB in place
// CHECK-NEXT:   ifft helper.py:3
// CHECK:      func.func @focus{{.*}}sar.temporary_bytes = 0 : i64
!plane = tensor<512x1024xcomplex<f32>>
func.func @focus(%x: !plane) -> !plane {
  %a = sar.fft %x {axis = 0, sign = -1} : !plane loc("focus.py":7:4)
  %b = sar.fft %a {axis = 1, sign = 1} : !plane loc(callsite("helper.py":3:4 at "focus.py":8:4))
  return %b : !plane
}
