cmake_minimum_required(VERSION 3.21)
project(condist VERSION 0.1.0 LANGUAGES CXX)

option(CONDIST_PYTHON "Build the Python extension modules" ${SKBUILD})
option(CONDIST_OPENMP "Use OpenMP where it is safe; otherwise std::thread" ON)
option(CONDIST_WERROR "Treat warnings as errors" OFF)
set(CONDIST_VARIANTS "" CACHE STRING
    "Instruction sets of the Python core: baseline, avx2, avx512. Empty builds all that apply.")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(CONDIST_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(Eigen3 REQUIRED NO_MODULE HINTS "${eigen_hint}")
find_package(Threads REQUIRED)

# Two OpenMP runtimes in one macOS process can crash. Elsewhere a runtime that cannot be paused
# would hang a forked child.
set(condist_threads Threads::Threads)
if(CONDIST_OPENMP AND NOT APPLE)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND AND NOT WIN32)
    include(CheckCXXSymbolExists)
    set(CMAKE_REQUIRED_LIBRARIES OpenMP::OpenMP_CXX)
    check_cxx_symbol_exists(omp_pause_resource_all omp.h CONDIST_OPENMP_PAUSES)
    unset(CMAKE_REQUIRED_LIBRARIES)
  endif()
  if(OpenMP_CXX_FOUND AND (WIN32 OR CONDIST_OPENMP_PAUSES))
    list(APPEND condist_threads OpenMP::OpenMP_CXX)
  endif()
endif()

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)

function(condist_configure target variant)
  if(NOT DEFINED flags_${variant})
    message(FATAL_ERROR "Unknown instruction set '${variant}'")
  endif()
  target_compile_features(${target} PUBLIC cxx_std_17)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    COMPILE_WARNING_AS_ERROR ${CONDIST_WERROR})
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE ${flags_${variant}} -Wall -Wextra -fno-math-errno)
  endif()
endfunction()

file(GLOB library_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
function(condist_add_library target variant)
  add_library(${target} STATIC ${library_sources})
  condist_configure(${target} ${variant})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> ${condist_threads})
endfunction()

if(CONDIST_PYTHON)
  find_package(pybind11 CONFIG REQUIRED)
  if(NOT CONDIST_VARIANTS)
    set(CONDIST_VARIANTS baseline)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC
       AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
      list(APPEND CONDIST_VARIANTS avx2 avx512)
    endif()
  endif()

  # The bindings only convert, so one portable copy of them serves every instruction set.
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/bind_*.cpp)
  add_library(condist_bindings OBJECT ${binding_sources})
  condist_configure(condist_bindings baseline)
  target_include_directories(condist_bindings PRIVATE cpp/include)
  target_link_libraries(condist_bindings PRIVATE pybind11::module)

  # Each instruction set is a whole module with hidden symbols, so the linker cannot give an old
  # processor a newer one's copy of a shared template.
  foreach(variant IN LISTS CONDIST_VARIANTS)
    condist_add_library(condist_${variant} ${variant})
    pybind11_add_module(_core_${variant} NO_EXTRAS cpp/bindings/module.cpp)
    condist_configure(_core_${variant} baseline)
    target_compile_definitions(_core_${variant} PRIVATE CONDIST_MODULE=_core_${variant}
      CONDIST_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
    target_link_libraries(_core_${variant} PRIVATE condist_bindings condist_${variant})
    install(TARGETS _core_${variant} DESTINATION condist)
  endforeach()
  python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
  condist_configure(_cpu baseline)
  install(TARGETS _cpu DESTINATION condist)
endif()
