# Gives the targets dialogbroker::dialogbroker (shared) and dialogbroker::static.
if(TARGET dialogbroker::dialogbroker)
    return()
endif()
include(CMakeFindDependencyMacro)
find_dependency(Threads)
get_filename_component(_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(dialogbroker::dialogbroker SHARED IMPORTED)
set_target_properties(dialogbroker::dialogbroker PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/libdialogbroker${CMAKE_SHARED_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include")

add_library(dialogbroker::static STATIC IMPORTED)
set_target_properties(dialogbroker::static PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/libdialogbroker.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include"
    INTERFACE_LINK_LIBRARIES "Threads::Threads;${CMAKE_DL_LIBS};m")
unset(_prefix)
