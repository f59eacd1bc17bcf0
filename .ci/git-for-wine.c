/* A git.exe for Wine that runs the host's git. Input and output go through files, as Wine's pipes cannot. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

/* In UTF-8, and with a path such as Z:\tmp or C:\users as the host spells it. */
static char *for_host(const wchar_t *wide) {
    char *(*unix_name)(const wchar_t *) =
        (void *)GetProcAddress(GetModuleHandleA("kernel32"), "wine_get_unix_file_name");
    const wchar_t *equals = wcschr(wide, L'='), *path = equals ? equals + 1 : wide;
    int is_path = path[0] && path[1] == L':' && (path[2] == L'\\' || path[2] == L'/');
    char *text = calloc(4 * wcslen(wide) + 4096, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, is_path ? path - wide : -1, text, 4 * wcslen(wide) + 1, NULL, NULL);
    return is_path && unix_name(path) ? strcat(text, unix_name(path)) : text;
}

static void copy(FILE *from, FILE *to) {
    _setmode(_fileno(from), _O_BINARY);
    _setmode(_fileno(to), _O_BINARY);
    for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
    fclose(from);
    fclose(to);
}

int wmain(int count, wchar_t **given, wchar_t **variables) {
    LONG (WINAPI *spawn)(char **, int) = (void *)GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
    char **words = calloc(count + 1000, sizeof *words), **next = words;
    wchar_t streams[3][MAX_PATH], folder[4096];
    *next++ = "/bin/sh", *next++ = "-c";
    *next++ = "exec <\"$0\" >\"$1\" 2>\"$2\"; cd \"$3\" && shift 3 && exec env \"$@\"";
    for (int n = 0; n < 3; n++) {
        GetTempFileNameW(L"C:\\windows\\temp", L"git", 0, streams[n]);
        *next++ = for_host(streams[n]);
    }
    *next++ = for_host(_wgetcwd(folder, 4096));
    for (; *variables; variables++)
        if (!wcsncmp(*variables, L"GIT_", 4)) *next++ = for_host(*variables);
    *next++ = "/usr/bin/git";
    for (int n = 1; n < count; n++) *next++ = for_host(given[n]);
    copy(stdin, _wfopen(streams[0], L"wb"));
    int status = spawn(words, 1);
    copy(_wfopen(streams[1], L"rb"), stdout);
    copy(_wfopen(streams[2], L"rb"), stderr);
    for (int n = 0; n < 3; n++) DeleteFileW(streams[n]);
    return status;
}
