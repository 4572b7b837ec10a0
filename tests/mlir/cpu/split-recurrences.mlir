// RUN: sar-opt %s --sar-split-recurrences | FileCheck %s

// CHECK-LABEL: @oscillator
// CHECK:       sar.map
// CHECK:         math.exp
// CHECK:       scf.for
// CHECK-NOT:     math.
// CHECK:       sar.map
// CHECK:         math.cos
func.func @oscillator(%x: tensor<99xf32>, %start: f32) -> tensor<99xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 99 : i64
  %blank = sar.empty : tensor<99xf32>
  %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%phase = %start, %out = %blank)
      -> (f32, tensor<99xf32>) : i64 {
    %v = sar.load %x[%i] : tensor<99xf32>
    %step = math.exp %v : f32
    %next = arith.addf %phase, %step : f32
    %wave = math.cos %next : f32
    %more = sar.store %wave into %out[%i] : tensor<99xf32>
    scf.yield %next, %more : f32, tensor<99xf32>
  }
  return %all#1 : tensor<99xf32>
}
