cmake_minimum_required(VERSION 3.25)
project(condist VERSION 0.1.0 LANGUAGES CXX)

option(CONDIST_PYTHON "Build the Python extension modules instead of the C++ package" OFF)
option(CONDIST_OPENMP "Use OpenMP where it is safe; otherwise std::thread" ON)
option(CONDIST_SCALAR "Do without vector types, as MSVC must" OFF)
option(CONDIST_WERROR "Treat warnings as errors" OFF)
option(CONDIST_SANITIZE "Use the address and undefined-behaviour sanitizers" OFF)
option(CONDIST_TESTS "Build the C++ unit tests, with GoogleTest" OFF)
option(CONDIST_BENCHMARKS "Build the C++ benchmarks, with Google Benchmark" OFF)
set(CONDIST_ISA baseline CACHE STRING
    "Instruction set of the C++ library: baseline, avx2, avx512 or native")
set(CONDIST_VARIANTS "" CACHE STRING
    "Instruction sets of the Python core: baseline, avx2, avx512. Empty builds all that apply.")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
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
set(flags_native -march=native)

if(CONDIST_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

function(condist_configure target variant)
  if(NOT DEFINED flags_${variant})
    message(FATAL_ERROR "Unknown instruction set '${variant}'")
  endif()
  target_compile_features(${target} PUBLIC cxx_std_17)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    COMPILE_WARNING_AS_ERROR ${CONDIST_WERROR})
  if(MSVC)
    # The older lambda processor cannot use a generic lambda's argument as a constant.
    target_compile_options(${target} PRIVATE /permissive- /Zc:lambda /bigobj /utf-8)
  else()
    target_compile_options(${target} PRIVATE ${flags_${variant}} -Wall -Wextra -fno-math-errno)
  endif()
  if(CONDIST_SCALAR)
    target_compile_definitions(${target} PRIVATE CONDIST_SCALAR)
  endif()
endfunction()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
function(condist_add_library target variant)
  add_library(${target} STATIC ${library_sources})
  condist_configure(${target} ${variant})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
  target_include_directories(${target} PRIVATE cpp/src)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> ${condist_threads})
endfunction()

if(CONDIST_PYTHON)
  find_package(pybind11 CONFIG REQUIRED)
  if(NOT CONDIST_VARIANTS)
    set(CONDIST_VARIANTS baseline)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC AND NOT CONDIST_SCALAR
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
  return()
endif()

condist_add_library(condist ${CONDIST_ISA})
add_library(condist::condist ALIAS condist)

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/condist)
configure_file(cpp/condistConfig.cmake.in condistConfig.cmake @ONLY)
write_basic_package_version_file(condistConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS condist EXPORT condistTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT condistTargets NAMESPACE condist:: DESTINATION ${package_dir})
install(DIRECTORY cpp/include/condist TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/condistConfig.cmake
              ${PROJECT_BINARY_DIR}/condistConfigVersion.cmake DESTINATION ${package_dir})
install(FILES LICENSE NOTICES.md TYPE DOC)
install(DIRECTORY licenses TYPE DOC)

if(CONDIST_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
if(CONDIST_BENCHMARKS)
  add_subdirectory(bench/cpp)
endif()
