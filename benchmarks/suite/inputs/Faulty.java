import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Runs another main class with one fault added. Usage: Faulty FAULT AMOUNT CLASS ARGUMENT... */
public final class Faulty {
    private static final int PIECE = 16 * 1024;
    private static final int PIECES_PER_MEGABYTE = 64;
    private static final List<byte[]> leaked = new ArrayList<>();
    static volatile byte[] garbage;

    public static void main(String[] args) throws Exception {
        String fault = args[0];
        int amount = Integer.parseInt(args[1]);
        Thread beside = new Thread(() -> {
            for (int megabyte = 0; megabyte < amount && !fault.equals("delay"); megabyte++) {
                for (int i = 0; i < PIECES_PER_MEGABYTE; i++) {
                    garbage = new byte[PIECE];
                    if (fault.equals("leak")) {
                        leaked.add(garbage);
                    }
                }
                sleep(800 / amount);
            }
        });
        beside.start();
        String[] own = Arrays.copyOfRange(args, 3, args.length);
        Class.forName(args[2]).getMethod("main", String[].class).invoke(null, (Object) own);
        beside.join();
        sleep(fault.equals("delay") ? amount : 0);
    }

    private static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException interruption) {
            throw new IllegalStateException(interruption);
        }
    }
}
