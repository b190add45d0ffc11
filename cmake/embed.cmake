# cmake -DFOLDER=… -DOUTPUT=… -P embed.cmake
# Writes each file under FOLDER as {"name", "bytes"}, for a C++ initialiser list.
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
