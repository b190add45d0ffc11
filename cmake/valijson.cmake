# valijson's headers (BSD licence), in ${valijson_include}. Installing Debian's package would pull in
# Qt, Poco and a MySQL client, for adapters that Tenter does not use. So it is only unpacked.
set(TENTER_VALIJSON "" CACHE PATH
  "A folder that holds valijson/validator.hpp. Empty: the system's, or else fetch it with apt-get")

# apt checks the package's SHA-256 against the distribution's signed index, and needs no root here.
function(tenter_fetch_valijson folder)
  if(EXISTS ${folder}/unpacked)
    return()
  endif()
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder})
  execute_process(COMMAND apt-get download -qq libvalijson-dev
    WORKING_DIRECTORY ${folder} RESULT_VARIABLE failure ERROR_VARIABLE complaint)
  file(GLOB package ${folder}/libvalijson-dev_*.deb)
  if(NOT failure)
    execute_process(COMMAND dpkg-deb -x ${package} ${folder} RESULT_VARIABLE failure)
  endif()
  if(failure)
    message(FATAL_ERROR "apt-get could not fetch valijson's headers (${failure}). ${complaint}Run "
      "apt-get update, or unpack valijson 1.0 or later yourself and pass -DTENTER_VALIJSON=FOLDER/include.")
  endif()
  file(TOUCH ${folder}/unpacked)
endfunction()

set(valijson_source ${TENTER_VALIJSON})
if(NOT valijson_source)
  find_path(valijson_installed valijson/validator.hpp NO_CACHE)
  set(valijson_source ${valijson_installed})
endif()
if(NOT valijson_source)
  tenter_fetch_valijson(${PROJECT_BINARY_DIR}/valijson/package)
  set(valijson_source ${PROJECT_BINARY_DIR}/valijson/package/usr/include)
endif()

# By a link, so that the rest of /usr/include stays out of a build with another toolchain.
set(valijson_include ${PROJECT_BINARY_DIR}/valijson/include)
file(MAKE_DIRECTORY ${valijson_include})
file(CREATE_LINK ${valijson_source}/valijson ${valijson_include}/valijson SYMBOLIC)
