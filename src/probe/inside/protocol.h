/* The letters of records and scripts. `protocol.rs` says what each means, and its tests hold the two together. */

/* The supervisor opens this descriptor for the records, since the target's code may redirect stdout. */
enum { RECORDS = 199 };

/* The agent ends with this status if it has left checks for processes of their own. The supervisor then starts those. */
enum { EXIT_CHECKS_LEFT = 75 };

enum record {
    RECORD_BEGAN = 'B',
    RECORD_READY = 'A',
    RECORD_PASSED = 'P',
    RECORD_LOAD_FAILED = 'F',
    RECORD_MEANS_FAILED = 'N',
    RECORD_IMPORT_RAISED = 'O',
    RECORD_IMPOSSIBLE = 'S',
    RECORD_RESOLVED = 'W',
    RECORD_DRIVER_MISSING = 'G',
    RECORD_NOT_EXPORTED = 'U',
    RECORD_CALL_FAILED = 'C',
    RECORD_RETURNED = 'R',
    RECORD_VALUE = 'V',
    RECORD_EXEC_FAILED = 'E',
    RECORD_HAS_CAPABILITIES = 'K',
    RECORD_TIMED_OUT = 'T',
    RECORD_EXITED = 'X',
    RECORD_FINISHED = 'Z',
};

enum operation {
    OPERATION_ISOLATE = 'i',
    OPERATION_ISOLATE_GPU = 'g',
    OPERATION_BEGIN = 'b',
    OPERATION_READY = 'r',
    OPERATION_PASS = 'p',
    OPERATION_LOAD_MEANS = 'm',
    OPERATION_LOAD_CHECK = 'l',
    OPERATION_LOAD_IN_PLACE = 'k',
    OPERATION_WHICH = 'w',
    OPERATION_USE_LIBRARY = 'u',
    OPERATION_USE_DRIVER = 'd',
    OPERATION_CALL = 'c',
    OPERATION_SET = 's',
    OPERATION_SHOW = 'v',
};

enum operand {
    OPERAND_NUMBER = 'n',
    OPERAND_VALUE = 'v',
    OPERAND_ADDRESS = '&',
    OPERAND_TEXT = 't',
    OPERAND_BYTES = 'x',
    OPERAND_FILE = 'f',
};
