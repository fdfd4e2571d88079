#include "render/generated_names.h"

#include "analysis/script.h"
#include "base/text.h"

#define HOW_TO_NAME "Some generated code has no name. "

const char *generated_names_advise(const struct example *example) {
    static const struct {
        const char *file, *interpreter, *unnamed, *interpreted;
    } runtimes[] = {
        {"node", "Builtins_InterpreterEntryTrampoline",
         HOW_TO_NAME "Start node with --perf-basic-prof --interpreted-frames-native-stack.",
         "Interpreted functions have no names. Start node with --perf-basic-prof "
         "--interpreted-frames-native-stack."},
        {"jvm.so", "Interpreter",
         HOW_TO_NAME "Start java with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap "
                     "before each dump.",
         "Java's methods have names only once they are compiled, so a callee of the site may be "
         "to blame."},
        {"coreclr.so", "", HOW_TO_NAME "Start .NET with DOTNET_PerfMapEnabled=1."}};
    bool is_script = script_has(stack_store_frame(&example->stack, example->depth));
    uint32_t end = is_script ? example->depth : example->stack.depth;
    bool has_unnamed = false;
    const char *advice = HOW_TO_NAME "heapprof reads /tmp/perf-PID.map, if the runtime writes one.";
    const char *otherwise = NULL;
    for (uint32_t depth = 0; depth < example->stack.depth; depth++) {
        const struct frame *frame = stack_store_frame(&example->stack, depth);
        const char *file = text_base_name(frame->library);
        file += text_after_prefix(file, "lib") ? strlen("lib") : 0;
        /* A walk through Java's frames seldom gets as far as the JVM's own. */
        file = text_after_prefix(frame->function, "Java_") ? "jvm.so" : file;
        has_unnamed |= depth < end && strcmp(frame->function, GENERATED_CODE) == 0;
        for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
            advice = text_after_prefix(file, runtimes[i].file) ? runtimes[i].unnamed : advice;
            if (depth < end && strcmp(frame->function, runtimes[i].interpreter) == 0) {
                otherwise = runtimes[i].interpreted;
            }
        }
    }
    return has_unnamed ? advice : otherwise;
}
