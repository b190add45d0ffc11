# The bash grammar for tree-sitter (MIT licence). No distribution packages it, so it comes from its
# makers' npm package. Later versions need a newer libtree-sitter than Debian 12 has.
set(TENTER_BASH_GRAMMAR "" CACHE PATH
  "An unpacked tree-sitter-bash 0.23.3. Empty: fetch it with npm")

function(tenter_fetch_bash_grammar folder)
  set(version 0.23.3)
  set(checksum 10f4d67f56e07bc6cc34c49afb34e232269c1e0a19933880dfdb5dd738a8fc7d)
  set(archive ${folder}/tree-sitter-bash-${version}.tgz)
  if(EXISTS ${folder}/${checksum})
    return()
  endif()
  file(MAKE_DIRECTORY ${folder})
  execute_process(
    COMMAND npm pack --loglevel=error --ignore-scripts --prefer-offline tree-sitter-bash@${version}
    WORKING_DIRECTORY ${folder} RESULT_VARIABLE failure OUTPUT_QUIET)
  if(failure)
    message(FATAL_ERROR "npm could not fetch tree-sitter-bash ${version} (${failure}). Install "
      "npm, or unpack that package yourself and pass -DTENTER_BASH_GRAMMAR=FOLDER.")
  endif()
  file(SHA256 ${archive} found)
  if(NOT found STREQUAL checksum)
    message(FATAL_ERROR "${archive} has the SHA-256 ${found}, not ${checksum}. Check npm's registry.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS package/src package/LICENSE)
  file(TOUCH ${folder}/${checksum})
endfunction()

set(grammar ${TENTER_BASH_GRAMMAR})
if(NOT grammar)
  tenter_fetch_bash_grammar(${PROJECT_BINARY_DIR}/bash_grammar)
  set(grammar ${PROJECT_BINARY_DIR}/bash_grammar/package)
endif()

add_library(tenter_bash_grammar STATIC ${grammar}/src/parser.c ${grammar}/src/scanner.c)
target_include_directories(tenter_bash_grammar PRIVATE ${grammar}/src)
target_compile_options(tenter_bash_grammar PRIVATE -w)
target_link_libraries(tenter_bash_grammar PUBLIC PkgConfig::TenterTreeSitter)
