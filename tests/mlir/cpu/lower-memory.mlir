// RUN: sar-opt %s --sar-lower-memory | FileCheck %s --implicit-check-not=memref

// CHECK-LABEL: func @dynamic
// CHECK-SAME:  (%[[CALL:.*]]: !llvm.ptr {sar.call}, %[[N:.*]]: i64)
// CHECK:       call @sar_alloc(%[[CALL]],
// CHECK:       sar.check
// CHECK:       llvm.store %[[N]],
// CHECK:       call @sar_callback(%[[CALL]],
// CHECK:       call @sar_free(%[[CALL]],
func.func @dynamic(%n: i64) {
  %buffer = sar.alloc (%n) : memref<?xf32>
  sar.callback 0 (%buffer : memref<?xf32>)
  sar.free %buffer : memref<?xf32>
  return
}
