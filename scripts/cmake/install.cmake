# What `cmake --install` puts where. The manual page and the type definitions are made by the build.

include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(generated_files ${generated}/agentrun.1 ${generated}/agentrun.lua ${generated}/policies.lua)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated_files}
  COMMAND ${LUA_PROGRAM} -E scripts/cmake/generate.lua ${generated} ${PROJECT_VERSION}
          ${embedded_files}
  DEPENDS scripts/cmake/generate.lua scripts/cmake/manual.lua scripts/cmake/agentrun.1.in
          ${embedded_files}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Writing the manual page and the type definitions"
  VERBATIM)
add_custom_target(reference ALL DEPENDS ${generated_files})

set(share ${CMAKE_INSTALL_DATADIR})
set(scripts lua/agentrun/cli/completion/script)
install(TARGETS agentrun)
install(FILES ${generated}/agentrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/agentrun.lua ${generated}/policies.lua DESTINATION ${share}/agentrun/types)
install(FILES ${scripts}.bash DESTINATION ${share}/bash-completion/completions RENAME agentrun)
install(FILES ${scripts}.zsh DESTINATION ${share}/zsh/site-functions RENAME _agentrun)
install(FILES ${scripts}.fish DESTINATION ${share}/fish/vendor_completions.d RENAME agentrun.fish)
install(FILES scripts/cmake/bwrap.apparmor DESTINATION ${share}/agentrun/apparmor
        RENAME agentrun-bwrap)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The sources that the manual links to keep their places beside it.
install(DIRECTORY adapters policies TYPE DOC)
foreach(
  source
  action.yml
  lua/agentrun/project/git/user_settings.lua
  lua/agentrun/sandbox/private.lua
  lua/agentrun/sandbox/splits.lua
  lua/agentrun/sandbox/toolchains/init.lua
  lua/agentrun/testing.lua
  lua/agentrun/verdict/autorun.lua
  lua/types/agentrun.lua
  src/net/address.c
  src/net/errand.c
  src/script/roles.h)
  get_filename_component(folder ${source} DIRECTORY)
  install(FILES ${source} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder})
endforeach()
