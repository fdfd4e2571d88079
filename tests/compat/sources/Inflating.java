import java.util.ArrayList;
import java.util.List;
import java.util.zip.Inflater;

/** Keeps inflaters that it never ends, beside some that it does, and waits for its input. */
public class Inflating {
    static final List<Inflater> kept = new ArrayList<>();

    static void neverEnds() {
        kept.add(new Inflater());
    }

    static void ends() {
        new Inflater().end();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 30_000; i++) {
            neverEnds();
            ends();
            if (i % 10 == 0) {
                Thread.sleep(1);
            }
        }
        System.out.println("ready");
        System.in.read();
    }
}
