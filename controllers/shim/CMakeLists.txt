# The shim is built apart from the rest, with no sanitizer and no shared library but libc, and is
# then embedded in this folder's library.
keelson_folder_sources(shared_sources)
list(FILTER shared_sources EXCLUDE REGEX "/image\\.cc$")
file(GLOB program_sources CONFIGURE_DEPENDS program/*.cc)
add_executable(keelson-shim ${shared_sources} ${program_sources})
target_include_directories(keelson-shim PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(keelson-shim PRIVATE -Os -fno-sanitize=all -ffunction-sections -fdata-sections)
target_link_options(keelson-shim PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc -s
                    LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(keelson-shim PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                      $<1:${CMAKE_CURRENT_BINARY_DIR}>)

# Compiler caches cannot see through .incbin, so the image's source is made to change with it.
set(shim ${CMAKE_CURRENT_BINARY_DIR}/keelson-shim)
set(image_path ${CMAKE_CURRENT_BINARY_DIR}/image_path.h)
add_custom_command(OUTPUT ${image_path} DEPENDS keelson-shim image_path.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -Dshim=${shim} -Doutput=${image_path}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/image_path.cmake)
add_custom_target(keelson_shim_image DEPENDS ${image_path})
add_dependencies(generated_sources keelson_shim_image)

keelson_library()
add_dependencies(keelson_controllers_shim keelson_shim_image)
