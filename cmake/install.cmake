include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(tenter_install_licences component package)
  set(folder ${CMAKE_INSTALL_DATADIR}/doc/${package})
  install(FILES LICENSE DESTINATION ${folder} RENAME copyright COMPONENT ${component})
  install(FILES ${grammar}/LICENSE DESTINATION ${folder} RENAME copyright.tree-sitter-bash
    COMPONENT ${component})
  install(FILES /usr/share/doc/libutf8proc-dev/copyright DESTINATION ${folder}
    RENAME copyright.utf8proc COMPONENT ${component} OPTIONAL)
endfunction()

set(layers io llm shell tools hooks journal runtime measure agent host)
list(TRANSFORM layers PREPEND tenter_ OUTPUT_VARIABLE libraries)
list(TRANSFORM layers APPEND /include/ OUTPUT_VARIABLE headers)
set_target_properties(tenter_host PROPERTIES EXPORT_NAME tenter)
install(TARGETS ${libraries} tenter_bash_grammar EXPORT tenter
  ARCHIVE COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${headers} TYPE INCLUDE COMPONENT library)
tenter_install_licences(library libtenter-dev)

set(config ${CMAKE_INSTALL_LIBDIR}/cmake/tenter)
install(EXPORT tenter NAMESPACE tenter:: FILE targets.cmake DESTINATION ${config} COMPONENT library)
write_basic_package_version_file(tenter-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tenter-config.cmake cmake/compiler.cmake cmake/libraries.cmake
  ${PROJECT_BINARY_DIR}/tenter-config-version.cmake DESTINATION ${config} COMPONENT library)

if(TENTER_BUILD_COMMAND)
  set(manual ${PROJECT_BINARY_DIR}/app/manual)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(TARGETS tenter COMPONENT command)
  set_target_properties(tenter_app PROPERTIES EXPORT_NAME command)
  install(TARGETS tenter_app EXPORT tenter-command ARCHIVE COMPONENT library)
  install(DIRECTORY app/include/ TYPE INCLUDE COMPONENT library)
  install(EXPORT tenter-command NAMESPACE tenter:: FILE command-targets.cmake DESTINATION ${config}
    COMPONENT library)
  install(FILES ${manual}/tenter.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)
  install(FILES ${manual}/tenter DESTINATION ${data}/bash-completion/completions COMPONENT command)
  install(FILES ${manual}/_tenter DESTINATION ${data}/zsh/vendor-completions COMPONENT command)
  install(FILES ${manual}/tenter.fish DESTINATION ${data}/fish/vendor_completions.d COMPONENT command)
  install(FILES packaging/tenter.service DESTINATION lib/systemd/system COMPONENT command)
  install(FILES packaging/tenter.sysusers DESTINATION lib/sysusers.d RENAME tenter.conf COMPONENT command)
  install(DIRECTORY docs examples DESTINATION ${data}/doc/tenter USE_SOURCE_PERMISSIONS COMPONENT command
    PATTERN .clang-tidy EXCLUDE)
  install(FILES CHANGELOG.md README.md README.zh-CN.md DESTINATION ${data}/doc/tenter COMPONENT command)
  tenter_install_licences(command tenter)
endif()
