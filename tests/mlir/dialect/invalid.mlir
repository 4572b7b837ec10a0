// RUN: sar-opt %s --split-input-file --verify-diagnostics

func.func @axis(%x: tensor<4x8xcomplex<f32>>) {
  // expected-error @below {{axis 2 is out of range for 'tensor<4x8xcomplex<f32>>'}}
  %y = sar.fft %x {axis = 2, sign = -1} : tensor<4x8xcomplex<f32>>
  return
}

// -----

func.func @sign(%x: tensor<8xcomplex<f32>>) {
  // expected-error @below {{sign must be 1 or -1, but is 2}}
  %y = sar.fft %x {axis = 0, sign = 2} : tensor<8xcomplex<f32>>
  return
}

// -----

func.func @real_fft(%x: tensor<8xf32>) {
  // expected-error @below {{must be ranked tensor of complex number values}}
  %y = sar.fft %x {axis = 0, sign = 1} : tensor<8xf32>
  return
}

// -----

func.func @reduced_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{result must be 'tensor<8xf32>', but is 'tensor<4xf32>'}}
  %y = sar.reduce %x {axis = 0, kind = "add"} : tensor<4x8xf32> -> tensor<4xf32>
  return
}

// -----

func.func @unordered(%x: tensor<8xcomplex<f32>>) {
  // expected-error @below {{cannot combine 'complex<f32>' by "max"}}
  %y = sar.scan %x {axis = 0, kind = "max"} : tensor<8xcomplex<f32>>
  return
}

// -----

func.func @indices(%x: tensor<4x8xf32>, %i: i64) {
  // expected-error @below {{needs one index for each axis of 'tensor<4x8xf32>', but has 1}}
  %y = sar.load %x[%i] : tensor<4x8xf32>
  return
}

// -----

func.func @element(%v: f64) {
  // expected-error @below {{region must yield ('f32')}}
  %y = sar.map : tensor<4xf32> {
  ^bb0(%i: i64):
    sar.yield %v : f64
  }
  return
}

// -----

func.func @sizes(%v: f32) {
  // expected-error @below {{needs one size for each dynamic axis of 'tensor<?xf32>', but has 0}}
  %y = sar.map : tensor<?xf32> {
  ^bb0(%i: i64):
    sar.yield %v : f32
  }
  return
}

// -----

func.func @tensor_in_map(%v: f32) {
  // expected-error @below {{region must be scalar code, but holds sar.empty}}
  %y = sar.map : tensor<4xf32> {
  ^bb0(%i: i64):
    %e = sar.empty : tensor<4xf32>
    sar.yield %v : f32
  }
  return
}

// -----

func.func @raster_in_sweep(%n: i64) {
  sar.sweep (%n) {
  ^bb0(%i: i64):
    // expected-error @below {{in a sweep must make at most a line, but makes 'tensor<4x4xf32>'}}
    %e = sar.empty : tensor<4x4xf32>
    sar.yield
  }
  return
}

// -----

// expected-error @below {{result 0 must write an argument of its own type, but writes 1}}
func.func @writes(%x: tensor<4xf32>, %y: tensor<5xf32>) -> (tensor<4xf32> {sar.writes = 1}) {
  return %x : tensor<4xf32>
}
