# The functions that each folder's CMakeLists.txt calls. A folder is one target, named for its path:
# api/net is keelson_api_net, and tests/api/net is test_api_net. Its sources are its .cc files.

set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
if(KEELSON_DEVELOP)
  add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # g++ 12 raises these on correct uses of std::string and std::optional when it optimises.
    add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                        -Wno-stringop-overflow -Wno-stringop-overread
                        $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 13)
      # The first is raised on any function that takes a temporary and returns a reference. What
      # the newer libraries deprecate has no replacement in Debian 12's.
      add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>
                          -Wno-deprecated-declarations)
    endif()
  else()
    # clang raises this inside libstdc++ 12's own std::stable_sort.
    add_compile_options(-Wno-deprecated-declarations)
  endif()
endif()

# Whatever generates C++ at build time is a dependency of this target, which the linter builds.
add_custom_target(generated_sources)
# The tests that also run under the sanitizers: those of store, watch and api, and the fuzzers.
add_custom_target(sanitized_tests)

function(keelson_folder_name prefix result)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "^(tests|bench|examples)/" "" path ${path})
  string(REPLACE / _ path ${path})
  set(${result} ${prefix}_${path} PARENT_SCOPE)
endfunction()

function(keelson_folder_sources result)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "_fuzzer\\.cc$")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

function(keelson_configure target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                              $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(KEELSON_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${KEELSON_SANITIZE}
                           -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${KEELSON_SANITIZE})
  endif()
  if(KEELSON_SANITIZE MATCHES address)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# Adds the folders below this one that have a CMakeLists.txt, at any depth.
function(keelson_subfolders)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()

# Makes keelson::NAME, here and in the installed package, which links the other arguments.
function(keelson_export name)
  add_library(keelson_${name}_layer INTERFACE)
  target_link_libraries(keelson_${name}_layer INTERFACE ${ARGN})
  add_library(keelson::${name} ALIAS keelson_${name}_layer)
  set_target_properties(keelson_${name}_layer PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY keelson_exported keelson_${name}_layer)
endfunction()

# Makes keelson::LAYER, which links this folder's library and all those below it.
function(keelson_layer)
  keelson_subfolders()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME layer)
  get_property(libraries GLOBAL PROPERTY keelson_${layer}_libraries)
  keelson_export(${layer} ${libraries})
endfunction()

# keelson_library([NAME name] [SOURCES more...] [PUBLIC targets...] [PRIVATE targets...])
function(keelson_library)
  cmake_parse_arguments(arg "" NAME "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT arg_NAME)
    keelson_folder_name(keelson arg_NAME)
  endif()
  keelson_folder_sources(sources)
  if(sources OR arg_SOURCES)
    add_library(${arg_NAME} STATIC ${sources} ${arg_SOURCES})
    keelson_configure(${arg_NAME})
    target_link_libraries(${arg_NAME} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  else()
    add_library(${arg_NAME} INTERFACE)
    target_link_libraries(${arg_NAME} INTERFACE ${arg_PUBLIC})
  endif()
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX MATCH "^[^/]+" layer ${path})
  set_property(GLOBAL APPEND PROPERTY keelson_${layer}_libraries ${arg_NAME})
  if(NOT layer MATCHES "^(tests|bench|examples)$")
    set_property(GLOBAL APPEND PROPERTY keelson_exported ${arg_NAME})
  endif()
  if(layer STREQUAL tests AND sources)
    target_compile_options(${arg_NAME} PRIVATE -O0)
  elseif(layer STREQUAL tools AND sources AND CMAKE_BUILD_TYPE STREQUAL Release)
    # Nothing here is hot, and CLI11 takes minutes to optimise fully.
    target_compile_options(${arg_NAME} PRIVATE -Og)
  endif()
endfunction()

# keelson_program(name folder SOURCES files... LINK targets...) builds BUILD/folder/name.
function(keelson_program name folder)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  keelson_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

# Requests are made on one thread and freed on another, which glibc's allocator does slowly. The
# libraries leave the choice to their host, and a sanitizer brings its own. Controllers run a third
# slower on mimalloc, and jemalloc hangs under libfaketime, with which people rehearse a wrong clock.
function(keelson_link_allocator program)
  if(NOT KEELSON_SANITIZE)
    pkg_check_modules(tcmalloc REQUIRED IMPORTED_TARGET libtcmalloc_minimal)
    target_link_libraries(${program} PRIVATE PkgConfig::tcmalloc)
  endif()
endfunction()

# keelson_test([RUNS_BINARY] LINK targets...) makes one GoogleTest program of this folder. Those
# under tests/peers get the label `peers`.
function(keelson_test)
  cmake_parse_arguments(arg RUNS_BINARY "" LINK ${ARGN})
  keelson_folder_name(test name)
  keelson_folder_sources(sources)
  keelson_program(${name} tests SOURCES ${sources}
                  LINK ${arg_LINK} keelson_test_support GTest::gmock GTest::gtest_main)
  # Optimising tests takes far longer than it saves.
  target_compile_options(${name} PRIVATE -O0)
  if(arg_RUNS_BINARY)
    add_dependencies(${name} keelson)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
  if(name MATCHES "^test_peers")
    set_tests_properties(${name} PROPERTIES LABELS peers)
  elseif(name MATCHES "^test_(store|watch|api)" AND NOT arg_RUNS_BINARY)
    set_tests_properties(${name} PROPERTIES LABELS sanitized)
    add_dependencies(sanitized_tests ${name})
  endif()
endfunction()

# keelson_fuzzer(name LINK targets...) builds name_fuzzer.cc: with libFuzzer in the ASan build, and
# elsewhere only as far as an object file. Seeds, if any, are in name_seeds/.
function(keelson_fuzzer name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  set(target fuzz_${name})
  if(NOT KEELSON_SANITIZE MATCHES address)
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${name}_fuzzer.cc)
    keelson_configure(${target})
    target_link_libraries(${target} PRIVATE ${arg_LINK})
    return()
  endif()
  keelson_program(${target} tests SOURCES ${name}_fuzzer.cc LINK ${arg_LINK})
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus)
  file(MAKE_DIRECTORY ${corpus})
  file(GLOB seeds ${name}_seeds)
  add_test(NAME ${target} COMMAND ${target} -max_total_time=10 -verbosity=0 ${corpus} ${seeds})
  set_tests_properties(${target} PROPERTIES LABELS sanitized)
  add_dependencies(sanitized_tests ${target})
endfunction()

# keelson_bench(LINK targets...) makes one program of this folder: bench/etcd is bench_etcd.
function(keelson_bench)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  keelson_folder_name(bench name)
  keelson_folder_sources(sources)
  keelson_program(${name} bench SOURCES ${sources} LINK ${arg_LINK})
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  keelson_link_allocator(${name})
  add_dependencies(benchmarks ${name})
endfunction()
