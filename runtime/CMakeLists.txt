cmake_minimum_required(VERSION 3.20)
project(sar_runtime CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -fno-exceptions -fno-rtti -fno-math-errno)

find_package(Threads REQUIRED)
add_library(sar_runtime SHARED
  call.cpp fft_costs.cpp fft_plan.cpp memory.cpp plan_cache.cpp results.cpp team.cpp)
target_link_libraries(sar_runtime PRIVATE Threads::Threads)
# The fork handlers must outlive any dlclose.
target_link_options(sar_runtime PRIVATE
  -nostdlib++ -static-libgcc LINKER:-z,defs LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

function(add_level name vector_bytes)
  add_library(level_${name} OBJECT level.cpp vector_math.cpp)
  target_compile_definitions(level_${name} PRIVATE
    SAR_LEVEL=${name} SAR_VECTOR_BYTES=${vector_bytes})
  # Butterflies are written in the order that needs the fewest registers. The scheduler undoes it.
  target_compile_options(level_${name} PRIVATE
    -ffp-contract=fast -mllvm=-enable-misched=false ${ARGN})
  target_sources(sar_runtime PRIVATE $<TARGET_OBJECTS:level_${name}>)
endfunction()

add_level(portable 16 -march=x86-64-v2)
add_level(avx2 32 -march=x86-64-v3)
add_level(avx512 64 -march=x86-64-v4 -mprefer-vector-width=512)

install(TARGETS sar_runtime LIBRARY DESTINATION .)
# What HLS output includes.
install(DIRECTORY hls/ DESTINATION include)
install(FILES butterflies.h DESTINATION include)
