cmake_minimum_required(VERSION 3.25)
project(quantiles LANGUAGES CXX)

find_package(condist 0.1 REQUIRED)
add_executable(quantiles quantiles.cpp)
target_link_libraries(quantiles PRIVATE condist::condist)
