# Runs at install time. Copies libraries from outside the system into the installation, with their licences.
cmake_policy(VERSION 3.25)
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

# Writes a line "SYMBOL NAME.SYMBOL" for each symbol that the libraries define.
function(opweave_write_symbol_map map name nm)
  execute_process(COMMAND ${nm} --dynamic --defined-only --without-symbol-versions ${ARGN}
    COMMAND awk -v name=${name} [[NF == 3 && $2 != "A" && $3 !~ /^(_init|_fini|_end|_edata|__bss_start)$/ { print $3, name "." $3 }]]
    COMMAND sort -u OUTPUT_FILE ${map} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Copies what the binaries need into FOLDER of the installation. NAME goes before the names of the copies and of their
# symbols, so that a host's own libstdc++ or protobuf, of whatever version, is never taken for ours, nor ours for it.
function(opweave_bundle)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;FOLDER;BUILD;PATCHELF;NM;STRIP" "EXECUTABLES;LIBRARIES;MODULES")
  opweave_dependencies(libraries EXECUTABLES ${arg_EXECUTABLES} LIBRARIES ${arg_LIBRARIES} MODULES ${arg_MODULES})
  if(NOT libraries)
    return()
  elseif(NOT arg_PATCHELF)
    message(FATAL_ERROR "Installing needs patchelf 0.18 or later, to bundle ${libraries}")
  endif()

  set(renames "")
  set(state "")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    list(APPEND renames --replace-needed ${name} ${arg_NAME}-${name})
    file(REAL_PATH ${library} real)
    file(TIMESTAMP ${real} time)
    string(APPEND state "${real} ${time}\n")
  endforeach()
  function(patch file search_path)
    # The symbols' versions get new names too, of the same length. By the old ones, auditwheel would conclude that the
    # system must have a libstdc++ and a zlib as new as the copies.
    execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C
      sed -i -e [[s/GLIBCXX_3\./OPWVCXX_3./g]] -e [[s/CXXABI_1\./OPWABI_1./g]] -e s/ZLIB_NG_2/OPWZ_NG_2/g ${file}
      COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${arg_PATCHELF} --rename-dynamic-symbols ${cache}/symbols ${file} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${arg_PATCHELF} ${renames} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${arg_PATCHELF} --set-rpath ${search_path} ${file} COMMAND_ERROR_IS_FATAL ANY)
  endfunction()

  file(SHA1 ${CMAKE_CURRENT_FUNCTION_LIST_FILE} script)
  string(SHA1 digest "${state}${script}")
  set(caches ${arg_BUILD}/bundled/${arg_NAME})
  set(cache ${caches}/${digest})
  file(LOCK ${caches}.lock GUARD FUNCTION)
  if(NOT EXISTS ${cache}/complete)
    file(REMOVE_RECURSE ${caches})
    file(MAKE_DIRECTORY ${cache}/libraries)
    opweave_write_symbol_map(${cache}/symbols ${arg_NAME} ${arg_NM} ${libraries})
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME name)
      set(copy ${cache}/libraries/${arg_NAME}-${name})
      execute_process(COMMAND ${arg_STRIP} -o ${copy} ${library} COMMAND_ERROR_IS_FATAL ANY)
      if(arg_EXECUTABLES AND name MATCHES "^libstdc[+][+]")  # for the command's plugins: see below
        file(COPY_FILE ${copy} ${cache}/libraries/${name})
      endif()
      patch(${copy} $ORIGIN --set-soname ${arg_NAME}-${name})
    endforeach()
    file(TOUCH ${cache}/complete)
  endif()
  file(INSTALL ${cache}/libraries/ DESTINATION ${CMAKE_INSTALL_PREFIX}/${arg_FOLDER} MESSAGE_NEVER)
  foreach(library IN LISTS libraries)
    file(REAL_PATH ${library} real)
    opweave_bundle_licences(${real})
  endforeach()

  # The build tree is laid out as an installation is.
  foreach(binary IN LISTS arg_EXECUTABLES arg_LIBRARIES arg_MODULES)
    cmake_path(GET binary PARENT_PATH folder)
    file(RELATIVE_PATH to_root ${folder} ${arg_BUILD})
    file(RELATIVE_PATH name ${arg_BUILD} ${binary})
    set(installed $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${name})
    set(search_path "$ORIGIN/${to_root}lib:$ORIGIN/${to_root}${arg_FOLDER}")
    patch(${installed} ${search_path})
    # A process has one libstdc++.so.6, and the system's may be too old for an onnxruntime from conda. The loader searches
    # a program's RPATH, unlike its RUNPATH, for what its plugins need too, so a pack gets ours.
    if(binary IN_LIST arg_EXECUTABLES)
      execute_process(COMMAND ${arg_PATCHELF} --force-rpath --set-rpath ${search_path} ${installed} COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endforeach()
endfunction()
