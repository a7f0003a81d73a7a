# Runs at install time. Copies libraries from outside the system into the installation, with their licences.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()

# A conda environment records which package each file came from, and where that package's licence texts are.
function(opweave_bundle_licences library)
  cmake_path(GET library FILENAME name)
  cmake_path(GET library PARENT_PATH folder)
  file(GLOB records ${folder}/../conda-meta/*.json)
  if(records)
    execute_process(COMMAND grep -lF "\"lib/${name}\"" ${records} OUTPUT_VARIABLE owners)
  endif()
  if(NOT owners MATCHES "^[^\n]+")
    message(WARNING "${name} is bundled without its licence")
    return()
  endif()
  file(READ ${CMAKE_MATCH_0} record)
  string(JSON package GET "${record}" name)
  string(JSON unpacked ERROR_VARIABLE ignored GET "${record}" extracted_package_dir)
  set(destination ${CMAKE_INSTALL_PREFIX}/share/licenses/${package})
  if(IS_DIRECTORY ${unpacked}/info/licenses)
    file(INSTALL ${unpacked}/info/licenses/ DESTINATION ${destination} MESSAGE_NEVER)
  else()
    string(JSON licence GET "${record}" license)
    file(WRITE $ENV{DESTDIR}${destination}/SPDX "${licence}\n")
  endif()
endfunction()

# The arguments name binaries, as for file(GET_RUNTIME_DEPENDENCIES). All C++ code of a process must share one libgcc_s,
# which unwinds the stack for exceptions.
function(opweave_dependencies result)
  file(GET_RUNTIME_DEPENDENCIES
    RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX twice ${ARGN}
    PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|opweave)\\.so)" POST_EXCLUDE_REGEXES "^(/usr)?/lib")
  foreach(name IN LISTS twice_FILENAMES)
    list(GET twice_${name} 0 first)
    list(APPEND libraries ${first})
  endforeach()
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

# Copies what the binaries need into a folder of the installation.
function(opweave_bundle folder)
  opweave_dependencies(libraries ${ARGN})
  foreach(library IN LISTS libraries)
    file(REAL_PATH ${library} real)
    cmake_path(GET library FILENAME name)
    file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/${folder} RENAME ${name} MESSAGE_NEVER)
    opweave_bundle_licences(${real})
  endforeach()
endfunction()

# Writes a line "SYMBOL opweave.SYMBOL" for each symbol that the libraries define.
function(opweave_write_symbol_map map nm)
  execute_process(COMMAND ${nm} --dynamic --defined-only --without-symbol-versions ${ARGN}
    COMMAND awk [[NF == 3 && $2 != "A" && $3 !~ /^(_init|_fini|_end|_edata|__bss_start)$/ { print $3, "opweave." $3 }]]
    COMMAND sort -u OUTPUT_FILE ${map} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# The same for the binaries that hosts load. The copies get new names, and so do their symbols, so that a host's own
# libstdc++ or protobuf, of whatever version, is never taken for ours, nor ours for it.
function(opweave_bundle_privately)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "PATCHELF;NM;CACHE" "")
  opweave_dependencies(libraries ${arg_UNPARSED_ARGUMENTS})
  if(NOT libraries)
    return()
  elseif(NOT arg_PATCHELF)
    message(FATAL_ERROR "Installing needs patchelf 0.18 or later, to bundle ${libraries}")
  endif()

  set(renames "")
  set(state "")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    list(APPEND renames --replace-needed ${name} opweave-${name})
    file(REAL_PATH ${library} real)
    file(TIMESTAMP ${real} time)
    string(APPEND state "${real} ${time}\n")
  endforeach()
  function(patch file search_path)
    execute_process(COMMAND ${arg_PATCHELF} --rename-dynamic-symbols ${cache}/symbols ${file} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${arg_PATCHELF} ${renames} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${arg_PATCHELF} --set-rpath ${search_path} ${file} COMMAND_ERROR_IS_FATAL ANY)
  endfunction()

  file(SHA1 ${CMAKE_CURRENT_FUNCTION_LIST_FILE} script)
  string(SHA1 digest "${state}${script}")
  set(cache ${arg_CACHE}/${digest})
  file(LOCK ${arg_CACHE}.lock GUARD FUNCTION)
  if(NOT EXISTS ${cache}/complete)
    file(REMOVE_RECURSE ${arg_CACHE})
    file(MAKE_DIRECTORY ${cache}/libraries)
    opweave_write_symbol_map(${cache}/symbols ${arg_NM} ${libraries})
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME name)
      file(REAL_PATH ${library} real)
      set(copy ${cache}/libraries/opweave-${name})
      file(COPY_FILE ${real} ${copy})
      file(CHMOD ${copy} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
      patch(${copy} $ORIGIN --set-soname opweave-${name})
      if(name MATCHES "^libstdc[+][+]")  # for the command's plugins: see below
        file(COPY_FILE ${real} ${cache}/libraries/${name})
      endif()
    endforeach()
    file(TOUCH ${cache}/complete)
  endif()
  file(INSTALL ${cache}/libraries DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/opweave MESSAGE_NEVER)
  foreach(library IN LISTS libraries)
    file(REAL_PATH ${library} real)
    opweave_bundle_licences(${real})
  endforeach()

  # The build tree is laid out as an installation is.
  cmake_path(GET arg_CACHE PARENT_PATH build)
  list(FILTER arg_UNPARSED_ARGUMENTS INCLUDE REGEX "/")
  foreach(binary IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(GET binary PARENT_PATH folder)
    file(RELATIVE_PATH to_lib ${folder} ${build}/lib)
    file(RELATIVE_PATH name ${build} ${binary})
    patch($ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${name} "$ORIGIN/${to_lib}:$ORIGIN/./${to_lib}/opweave/libraries")
  endforeach()
  # A process has one libstdc++.so.6, and the system's may be too old for onnxruntime or libtorch. The loader searches a
  # program's RPATH, unlike its RUNPATH, for what its plugins need too, so a pack gets ours.
  execute_process(COMMAND ${arg_PATCHELF} --force-rpath --set-rpath "$ORIGIN/../lib:$ORIGIN/../lib/opweave/libraries"
    $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/opweave COMMAND_ERROR_IS_FATAL ANY)
endfunction()
