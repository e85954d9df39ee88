import { playStories } from '../helm/stories.ts';

playStories(4, true);
