# Turns the built-in scripts and their assets into one C file. See embed.lua.
# Also sets embedded_files to what goes into it.

function(embed_scripts output_variable)
  set(root ${PROJECT_SOURCE_DIR})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${root}
       ${root}/lua/agentrun/* ${root}/lua/api/* ${root}/adapters/*.lua ${root}/policies/*.lua)
  # Not what editors and file managers leave behind.
  list(FILTER files EXCLUDE REGEX "/[.#]|~$")
  list(APPEND files lua/types/agentrun.lua ${ARGPARSE_SOURCE})
  set(output ${PROJECT_BINARY_DIR}/embedded.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${LUA_PROGRAM} -E scripts/cmake/embed.lua ${output} ${files}
    DEPENDS scripts/cmake/bytecode.lua scripts/cmake/embed.lua scripts/cmake/runtimes.lua ${files}
    WORKING_DIRECTORY ${root}
    COMMENT "Embedding the built-in scripts"
    VERBATIM)
  set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  set(${output_variable} ${output} PARENT_SCOPE)
  set(embedded_files ${files} PARENT_SCOPE)
endfunction()
