// RUN: sar-opt %s --sar-plan-sweeps --sar-stop-early | FileCheck %s

// CHECK-LABEL: @any
// CHECK:       sar.reduce {{.*}} : tensor<500xi1>
// CHECK:       stops_at = true
// CHECK:       sar.sweep
func.func @any(%x: tensor<300x500xi1>) -> tensor<i1> {
  %rows = sar.reduce %x {axis = 1, kind = "umax"} : tensor<300x500xi1> -> tensor<300xi1>
  %any = sar.reduce %rows {axis = 0, kind = "umax"} : tensor<300xi1> -> tensor<i1>
  return %any : tensor<i1>
}

// Each row still counts.
// CHECK-LABEL: @any_in_all_rows
// CHECK-NOT:   stops_at = true
// CHECK:       stops_at = false
func.func @any_in_all_rows(%x: tensor<300x500xi1>) -> tensor<i1> {
  %rows = sar.reduce %x {axis = 1, kind = "umax"} : tensor<300x500xi1> -> tensor<300xi1>
  %all = sar.reduce %rows {axis = 0, kind = "umin"} : tensor<300xi1> -> tensor<i1>
  return %all : tensor<i1>
}
