# Run by CPack on the installed files, before it packs them. Adds the notices, which only a copy
# that is passed on needs, and for the Debian package follows Debian's customs.

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(doc ${prefix}/share/doc/agentrun)

execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/notices ${CPACK_AGENTRUN_INCLUDED}
                OUTPUT_VARIABLE notices COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${doc}/NOTICES "${notices}")

if(CPACK_GENERATOR STREQUAL DEB)
  file(RENAME ${doc}/LICENSE ${doc}/copyright)
  file(READ ${doc}/README.md readme)
  string(REPLACE "](LICENSE)" "](copyright)" readme "${readme}")
  file(WRITE ${doc}/README.md "${readme}")
  file(APPEND ${doc}/copyright "\nNOTICES, in this folder, has the terms of the included libraries.\n")
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  file(WRITE ${prefix}/share/lintian/overrides/agentrun
       "# It is static, so that it can also run inside any container.\n"
       "agentrun: embedded-library\nagentrun: shared-library-lacks-prerequisites\n"
       "# doctor asks dpkg whether a package is there.\nagentrun: uses-dpkg-database-directly\n")

  set(ENV{LC_ALL} C)
  string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
  file(WRITE ${doc}/changelog "agentrun (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
       "  * Version ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
  execute_process(COMMAND gzip -9n ${doc}/changelog ${prefix}/share/man/man1/agentrun.1
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

# Whatever the packager's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
